import sys

from src import launch

if __name__ == "__main__":
    launch(["prepare", *sys.argv[1:]])
