import sys

from src import launch

if __name__ == "__main__":
    launch(["train", *sys.argv[1:]])
