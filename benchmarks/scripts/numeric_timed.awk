# Heat along a rod, and Collatz chains.
function chain(n,    steps) {
    while (n != 1) {
        n = n % 2 ? 3 * n + 1 : n / 2
        steps++
    }
    return steps
}
BEGIN {
    for (i = 0; i <= 1000; i++) heat[i] = i % 17
    for (step = 0; step < 5000; step++)
        for (i = 1; i < 1000; i++) heat[i] += 0.25 * (heat[i - 1] - 2 * heat[i] + heat[i + 1])
    for (i = 1; i < 50000; i++) if ((length_of = chain(i)) > longest) longest = length_of
    printf "%.9f %d\n", heat[500], longest
}
