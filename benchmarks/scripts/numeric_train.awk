# The Mandelbrot set and a sieve.
function escape(cx, cy,    x, y, t, n) {
    for (n = 0; n < 100 && x * x + y * y < 4; n++) {
        t = x * x - y * y + cx
        y = 2 * x * y + cy
        x = t
    }
    return n
}
BEGIN {
    for (row = -1; row < 1; row += 0.008)
        for (column = -2; column < 1; column += 0.008) total += escape(column, row)
    for (i = 2; i < 300000; i++)
        if (!(i in composite)) {
            primes += i % 4 == 1
            for (j = i * i; j < 300000; j += i) composite[j] = 1
        }
    print total, primes
}
