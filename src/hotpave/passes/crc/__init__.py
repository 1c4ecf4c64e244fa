"""The pass `crc`, which computes checksums a vector at a time."""
