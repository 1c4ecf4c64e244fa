/* Canny's edge detector on the frames of a noisy camera that pans over a scene made from a seed.
 *
 * Usage: edges SEED FRAMES [PICTURE.pgm]
 * Prints a line for each frame, and can save the edges of the last one.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 640, HEIGHT = 480, PIXELS = WIDTH * HEIGHT };
enum { SCENE_SIDE = 1024, SHAPES = 400 };
enum { RADIUS = 4, TAPS = 2 * RADIUS + 1, WEIGHT_BITS = 10 };
enum { MARGIN = RADIUS + 2, SAMPLE_STEP = 7 };
enum { BLANK = 0, WEAK = 1, EDGE = 255 };

typedef struct {
    int32_t gray[PIXELS], across[PIXELS], smooth[PIXELS];
    int32_t slope_x[PIXELS], slope_y[PIXELS], strength[PIXELS];
    int32_t list[PIXELS];
    uint8_t marks[PIXELS];
} Frame;

/* ---- The scene and the camera ---- */

static uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352dU;
    x = (x ^ x >> 15) * 0x846ca68bU;
    return x ^ x >> 16;
}

static int random_below(uint32_t *state, int limit) {
    *state += 0x9e3779b9U;
    return (int)(scramble(*state) % (uint32_t)limit);
}

/* Overlapping discs and squares, each in its own shade. */
static void paint_scene(uint8_t *scene, uint32_t *state) {
    memset(scene, 128, SCENE_SIDE * SCENE_SIDE);
    for (int shape = 0; shape < SHAPES; shape++) {
        int radius = 8 + random_below(state, 56);
        int centre_x = radius + random_below(state, SCENE_SIDE - 2 * radius);
        int centre_y = radius + random_below(state, SCENE_SIDE - 2 * radius);
        int shade = 32 + random_below(state, 192);
        int square = random_below(state, 2);
        for (int y = -radius; y < radius; y++)
            for (int x = -radius; x < radius; x++)
                if (square || x * x + y * y < radius * radius)
                    scene[(centre_y + y) * SCENE_SIDE + centre_x + x] = (uint8_t)shade;
    }
}

static void photograph(int32_t *gray, const uint8_t *scene, uint32_t *state) {
    int left = random_below(state, SCENE_SIDE - WIDTH);
    int top = random_below(state, SCENE_SIDE - HEIGHT);
    uint32_t grain = scramble(*state);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            int noise = (int)(scramble(grain + (uint32_t)(y * WIDTH + x)) >> 27) - 16;
            gray[y * WIDTH + x] = scene[(top + y) * SCENE_SIDE + left + x] + noise;
        }
}

/* ---- Smoothing and slopes ---- */

/* A bell curve that is narrower the higher `sharpness` is. The weights add up to 1 << WEIGHT_BITS. */
static void make_kernel(int32_t *weights, int sharpness) {
    int32_t total = 0, rest = 1 << WEIGHT_BITS;
    for (int tap = 0; tap < TAPS; tap++) {
        int spread = 16 + sharpness * (tap - RADIUS) * (tap - RADIUS);
        weights[tap] = (1 << 20) / (spread * spread);
        total += weights[tap];
    }
    for (int tap = 0; tap < TAPS; tap++) {
        weights[tap] = (weights[tap] << WEIGHT_BITS) / total;
        rest -= weights[tap];
    }
    weights[RADIUS] += rest;
}

/* Blurs along rows when `step` is 1 and along columns when it is WIDTH. */
static void blur(int32_t *restrict out, const int32_t *in, const int32_t *weights, int step) {
    for (int at = RADIUS * step; at < PIXELS - RADIUS * step; at++) {
        int32_t sum = 0;
        for (int tap = 0; tap < TAPS; tap++) sum += weights[tap] * in[at + (tap - RADIUS) * step];
        out[at] = sum >> WEIGHT_BITS;
    }
}

/* Scharr's operator. Strength is the square of the slope's length. */
static void find_slopes(Frame *frame) {
    for (int at = WIDTH + 1; at < PIXELS - WIDTH - 1; at++) {
        const int32_t *row = frame->smooth + at, *above = row - WIDTH, *below = row + WIDTH;
        int32_t x = 3 * (above[1] - above[-1] + below[1] - below[-1]) + 10 * (row[1] - row[-1]);
        int32_t y = 3 * (below[-1] - above[-1] + below[1] - above[1]) + 10 * (below[0] - above[0]);
        frame->slope_x[at] = x;
        frame->slope_y[at] = y;
        frame->strength[at] = x * x + y * y;
    }
}

/* ---- Thresholds that follow the picture ---- */

static void swap(int32_t *a, int32_t *b) {
    int32_t kept = *a;
    *a = *b;
    *b = kept;
}

/* Moves the values below `limit` to the front and counts them. */
static int partition(int32_t *values, int count, int32_t limit) {
    int below = 0;
    for (int at = 0; at < count; at++)
        if (values[at] < limit) swap(&values[below++], &values[at]);
    return below;
}

/* Quickselect: the value that sorting would put at `rank`. */
static int32_t select_rank(int32_t *values, int count, int rank) {
    for (;;) {
        int32_t pivot = values[count / 2];
        int smaller = partition(values, count, pivot);
        if (rank < smaller) {
            count = smaller;
            continue;
        }
        int settled = smaller + partition(values + smaller, count - smaller, pivot + 1);
        if (rank < settled) return pivot;
        values += settled;
        count -= settled;
        rank -= settled;
    }
}

/* A sample of the pixels is enough for a threshold. */
static int32_t strength_percentile(Frame *frame, int percent) {
    int count = PIXELS / SAMPLE_STEP;
    for (int at = 0; at < count; at++) frame->list[at] = frame->strength[at * SAMPLE_STEP];
    return select_rank(frame->list, count, count * percent / 100);
}

/* ---- Thinning and tracing ---- */

/* The distance to the neighbour that the slope points at, of eight. 5/12 is about tan 22.5 degrees. */
static int uphill(int32_t x, int32_t y) {
    if (12 * abs(y) < 5 * abs(x)) return 1;
    if (12 * abs(x) < 5 * abs(y)) return WIDTH;
    return (x < 0) == (y < 0) ? WIDTH + 1 : WIDTH - 1;
}

/* Marks the pixels on a ridge of strength, and lists the strong ones among them. */
static int mark_ridges(Frame *frame, int32_t weak, int32_t strong) {
    const int32_t *strength = frame->strength;
    int listed = 0;
    memset(frame->marks, BLANK, sizeof frame->marks);
    for (int y = MARGIN; y < HEIGHT - MARGIN; y++)
        for (int at = y * WIDTH + MARGIN; at < (y + 1) * WIDTH - MARGIN; at++) {
            if (strength[at] <= weak) continue;
            int step = uphill(frame->slope_x[at], frame->slope_y[at]);
            if (strength[at] <= strength[at - step] || strength[at] < strength[at + step]) continue;
            frame->marks[at] = strength[at] > strong ? EDGE : WEAK;
            if (strength[at] > strong) frame->list[listed++] = at;
        }
    return listed;
}

/* Weak ridges become edges where they touch one. Returns the number of edge pixels. */
static int trace_edges(Frame *frame, int listed) {
    static const int neighbours[] = {-WIDTH - 1, -WIDTH, -WIDTH + 1, -1, 1, WIDTH - 1, WIDTH, WIDTH + 1};
    for (int next = 0; next < listed; next++)
        for (int side = 0; side < 8; side++) {
            int at = frame->list[next] + neighbours[side];
            if (frame->marks[at] == WEAK) {
                frame->marks[at] = EDGE;
                frame->list[listed++] = at;
            }
        }
    return listed;
}

/* ---- The program ---- */

static void detect(Frame *frame, int number, int sharpness) {
    int32_t weights[TAPS];
    make_kernel(weights, sharpness);
    blur(frame->across, frame->gray, weights, 1);
    blur(frame->smooth, frame->across, weights, WIDTH);
    find_slopes(frame);
    int32_t weak = strength_percentile(frame, 80), strong = strength_percentile(frame, 93);
    int edges = trace_edges(frame, mark_ridges(frame, weak, strong));
    uint32_t checksum = 0;
    for (int edge = 0; edge < edges; edge++) checksum += scramble((uint32_t)frame->list[edge]);
    printf("frame %d: %d edge pixels, thresholds %d and %d, checksum %08x\n", number, edges, (int)weak,
           (int)strong, (unsigned)checksum);
}

static int save(const Frame *frame, const char *name) {
    FILE *file = fopen(name, "wb");
    if (!file) return 0;
    fprintf(file, "P5 %d %d 255\n", WIDTH, HEIGHT);
    size_t written = fwrite(frame->marks, 1, PIXELS, file);
    return fclose(file) == 0 && written == PIXELS;
}

int main(int argc, char **argv) {
    static uint8_t scene[SCENE_SIDE * SCENE_SIDE];
    static Frame frame;
    if (argc != 3 && argc != 4) {
        fprintf(stderr, "usage: edges SEED FRAMES [PICTURE.pgm]\n");
        return 2;
    }
    uint32_t state = (uint32_t)strtoul(argv[1], NULL, 10);
    int frames = atoi(argv[2]);
    paint_scene(scene, &state);
    for (int number = 1; number <= frames; number++) {
        photograph(frame.gray, scene, &state);
        detect(&frame, number, 1 + random_below(&state, 4));
    }
    if (argc == 4 && !save(&frame, argv[3])) {
        perror(argv[3]);
        return 1;
    }
    return 0;
}
