#!/usr/bin/env python
from gentian_console.main import main

if __name__ == "__main__":
    main()
