import sys

from src import launch

launch(sys.argv[1:])
