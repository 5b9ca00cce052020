"""What `import torch` finds in a child process. It puts npseq in its own place."""

from npseq.runner import install

install()
