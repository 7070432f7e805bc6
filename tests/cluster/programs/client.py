"""Prints a line for each request to a URL, until its input ends."""

import select
import sys
from urllib.request import urlopen

while True:
    try:
        print(urlopen(sys.argv[1], timeout=5).read().decode())
    except OSError as error:
        print(repr(error))
    if select.select([sys.stdin], [], [], 0.1)[0]:
        break
