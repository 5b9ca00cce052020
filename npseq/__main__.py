import sys

from npseq.cli import main

sys.exit(main())
