// Random operations on every kind of stream buffer. Prints a checksum of results, states and buffer positions.
#include <cerrno>
#include <cfenv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ext/stdio_sync_filebuf.h>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>
#include <unistd.h>
#define KERNEL extern "C" __attribute__((noinline))
using std::ios;

static uint64_t state, sum;
static uint64_t next() { return state = state * 6364136223846793005 + 1442695040888963407, state ^ state >> 29; }
static void note(uint64_t value) { sum = sum * 1000003 + value; }
static long number() { long value = next(); return value >> next() % 64; }

struct Grouping : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
};
struct Watching : std::stringbuf {
    std::streamsize xsputn(const char *bytes, std::streamsize n) override { return note(n), std::stringbuf::xsputn(bytes, n); }
    std::streamsize xsgetn(char *bytes, std::streamsize n) override { return note(n), std::stringbuf::xsgetn(bytes, n); }
    int sync() override { return note(5), 0; }
};

KERNEL void unsettle(ios &stream) {
    static const ios::fmtflags flags[] = {ios::fixed, ios::scientific, ios::left, ios::right, ios::internal, ios::hex,
        ios::dec, ios::oct, ios::showpos, ios::showpoint, ios::showbase, ios::uppercase, ios::unitbuf, ios::skipws};
    note(stream.rdstate()), note(stream.width());
    if (next() % 4) stream.clear();
    if (next() % 8 == 0) stream.width(next() % 14 - 1);
    if (next() % 8 == 0) stream.flags(ios::dec | ios::skipws);
    if (next() % 8 == 0) stream.flags(stream.flags() ^ flags[next() % 14]);
    if (next() % 30 == 0) stream.precision(next() % 22 - 1);
    if (next() % 300 == 0) stream.fill('_');
}

KERNEL void writing(std::ostream &out) {
    static const std::string words[] = {"", "word", "two\nlines", "a rather longer piece of text", "\xff", "1e", "-"};
    switch (next() % 8) {
    case 0: out << (int)number(); break;
    case 1: out << number(); break;
    case 2: out << (unsigned long)number(); break;
    case 3: case 4: out << number() / 1000.0; break;
    case 5: out << words[next() % 7]; break;
    case 6: out.write("0.25\n007", next() % 9); break;
    case 7: out << '\n'; break;
    }
    out.put(' ');
}

template <class T> void extract(std::istream &in) {
    union { uint64_t bits = 7; T value; } read;
    feclearexcept(FE_ALL_EXCEPT), errno = 77;
    in >> read.value, note(fetestexcept(FE_ALL_EXCEPT)), note(errno), note(read.bits);
}

KERNEL void reading(std::istream &in, std::string &text) {
    char bytes[8] = {};
    switch (next() % 14) {
    case 0: extract<int>(in); break;
    case 1: extract<unsigned>(in); break;
    case 2: extract<long>(in); break;
    case 3: extract<unsigned long>(in); break;
    case 4: extract<float>(in); break;
    case 5: extract<double>(in); break;
    case 6: extract<char>(in); break;
    case 7: in >> text; break;
    case 8: std::getline(in, text, next() % 2 ? '\n' : ' '); break;
    case 9: note(in.get()); break;
    case 10: note(in.peek()); break;
    case 11: in.get(bytes[0]); break;
    case 12: in.read(bytes, next() % 9); break;
    case 13: next() % 4 ? in.unget() : in.putback('9'); break;
    }
    for (char byte : bytes) note(byte);
    note(in.gcount()), note(text.capacity()), note(std::hash<std::string>()(text.c_str())), note(text.size());
}

int main(int argc, char **argv) {
    state = atol(argv[1]);
    for (int round = 0; round < 48; round++) {
        FILE *file = tmpfile(), *other = tmpfile();
        static char space[300];
        std::stringbuf in_memory;
        Watching watching;
        std::filebuf on_disk;
        on_disk.pubsetbuf(space, 2 + next() % 298);
        on_disk.open("/dev/fd/" + std::to_string(fileno(file)), ios::in | ios::out);
        if (round % 4 == 3) setvbuf(file, space, round % 3 ? _IOFBF : _IOLBF, sizeof space);
        __gnu_cxx::stdio_sync_filebuf<char> synchronized(file), beside(other);
        std::streambuf *buffers[] = {&in_memory, &watching, &on_disk, &synchronized};
        std::iostream stream(buffers[round % 4]);
        Watching watching_too;
        std::ostream tied(round % 5 == 1 ? (std::streambuf *)&watching_too : &beside);
        if (round % 5 < 3) stream.tie(&tied);
        if (round % 7 == 6) stream.imbue(std::locale(stream.getloc(), new Grouping));
        std::string text;
        for (int step = 0; step < 600; step++) {
            if (step == 300) stream.clear(), stream.flush(), stream.seekg(0);
            if (next() % 9 == 0) tied.put('x');
            unsettle(stream);
            step < 300 ? writing(stream) : reading(stream, text);
            note(lseek(fileno(other), 0, SEEK_CUR)), note(lseek(fileno(file), 0, SEEK_CUR));
            if (round % 4 == 2 && step < 300) note(lseek(fileno(file), 0, SEEK_END));
        }
        on_disk.close(), fclose(file), fclose(other);
        printf("%d %llx\n", round, (unsigned long long)sum);
    }
}
