"""Limits on input, set well above real use. docs/guarantees.md lists them."""

MAX_MESSAGE_BYTES = 900_000  # under Kafka's default of 1 MB, with room for its headers
MAX_BODY_BYTES = 32 * 2**20
MAX_RECORD_BYTES = 800_000
MAX_NESTING = 16
MAX_VECTOR_WIDTH = 16_384
MAX_FRAME_VALUES = 2**24  # numbers in one column, once rows of unequal width are padded
MAX_NAME_CHARS = 256
MAX_TEXT_CHARS = 20_000
MAX_EXTRAS = 64
MAX_MAPPINGS = 256
MAX_LABELS = 16  # of one episode
MAX_SLICE_LABELS = 4  # to slice by at once
MAX_FLAG_NAMES = 1_024
