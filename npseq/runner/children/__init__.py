"""A folder for `sys.path`, which `multiprocessing` hands on to the processes that it starts."""
