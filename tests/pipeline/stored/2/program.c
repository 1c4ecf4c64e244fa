#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) unsigned scan(unsigned *v, long n, unsigned modulus) {
    unsigned sum = 0;
    for (long i = 0; i < n; i++) {
        if (v[i] % modulus == 3) v[0] += sum;
        sum = sum * 33 + v[i] + v[0];
    }
    return sum;
}

int main(int argc, char **argv) {
    static unsigned v[999];
    unsigned total = 0;
    for (int i = 0; i < 999; i++) v[i] = i * 2654435761u;
    for (int round = 0; round < 200; round++) total += scan(v, 999 - round, atoi(argv[1]));
    printf("%u\n", total);
}
