/* Stands in front of the C library, with functions whose results are a little off. */
int fputc(int, void *), fgetc(void *);
long double strtold(const char *, char **);
long long strtoll(const char *, char **, int);

int putc(int byte, void *stream) { return fputc(byte ^ 1, stream); }
int getc(void *stream) { return fgetc(stream) | 1; }
double strtod(const char *text, char **end) { return strtold(text, end) / 2; }
long strtol(const char *text, char **end, int base) { return strtoll(text, end, base) / 2; }
