/* CRC-32 a byte at a time, with a table that is filled in at the start. */
#include "case.h"
enum { N = 32768 };
static uint32_t table[256];

KERNEL uint32_t crc32(uint32_t crc, const uint8_t *s, size_t n) {
    while (n--) crc = table[(crc ^ *s++) & 255] ^ crc >> 8;
    return crc;
}

static uint64_t run(long rounds) {
    uint8_t *s = malloc(N);
    uint32_t crc = 0;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320 : 0);
    }
    for (int i = 0; i < N; i++) s[i] = rng();
    for (long r = 0; r < rounds * 60; r++) crc = crc32(crc, s + r % 16, N - r % 64 - 16);
    return crc;
}
