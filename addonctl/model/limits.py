"""Limits on input, set well above real charts. The manual's limits table states each one."""

MIB = 1024 * 1024

FILE_BYTES = 32 * MIB
SOURCE_BYTES = 64 * MIB
NESTING = 100
YAML_NODES = 2_000_000
ALIAS_BYTES = 16 * MIB
OBJECTS = 10_000
RENDER_SECONDS = 120
# What one fetch may download: a commit's folders without their files, or all of it from a server with no filters.
GIT_BYTES = 256 * MIB
GIT_FILES = 20_000
# Git prints a file, so it has to fit the limit on a program's output with room to spare.
GIT_FILE_BYTES = FILE_BYTES - MIB
EXPRESSION_CHARS = 4096
# A Secret holds 1 MiB. The margin is for what later passes add to each entry.
INVENTORY_BYTES = 900 * 1024

# What a cluster may answer: one response or one event of a watch, and all the pages of one list.
ANSWER_BYTES = 32 * MIB
ANSWER_NESTING = 200
LIST_PAGES = 5_000
LIST_BYTES = 512 * MIB
WATCHED_OBJECTS = 500_000

CACHE_BYTES = 512 * MIB
