/* Starts and ends LLVM's profile runtime so that no count is lost. It writes three kinds of file:
 *
 *   counts  The runtime's continuous mode keeps the counters in this file itself, so they survive _exit,
 *           exec and any signal, and forked processes share them. It lacks a profile's last part, the
 *           values that were seen, such as the targets of indirect calls.
 *   blank   A whole profile from before anything ran. Its last part makes `counts` readable.
 *   values  A whole profile, written on a normal exit. Its counters are zero.
 */

enum { MOST_VALUE_FILES = 100 };

int mkdir(const char *, unsigned);
void __llvm_profile_initialize(void);
void __llvm_profile_disable_continuous_mode(void);
void __llvm_profile_set_filename(const char *);
int __llvm_profile_write_file(void);

/* Defining this keeps the runtime's own start-up out, which would come after other constructors. */
__attribute__((visibility("hidden"))) int __llvm_profile_runtime;

__attribute__((constructor(0))) static void start_counting(void) {
    int is_first_process = mkdir(HOTPAVE_FOLDER "/first", 0777) == 0;
    if (is_first_process) {
        __llvm_profile_set_filename(HOTPAVE_FOLDER "/first/blank");
        __llvm_profile_write_file();
    }
    __llvm_profile_set_filename(HOTPAVE_FOLDER "/counts-%m%c");
    __llvm_profile_initialize();
}

/* Each process gets its own file, since its functions have other addresses. A sample of them is enough. */
__attribute__((destructor(0))) static void write_values(void) {
    static char path[] = HOTPAVE_FOLDER "/values-??/profile";
    char *slash = path + sizeof path - sizeof "/profile";
    *slash = 0;
    for (int number = 0; number < MOST_VALUE_FILES; number++) {
        slash[-2] = '0' + number / 10;
        slash[-1] = '0' + number % 10;
        if (mkdir(path, 0777) == 0) {
            *slash = '/';
            __llvm_profile_disable_continuous_mode();
            __llvm_profile_set_filename(path);
            __llvm_profile_write_file();
            return;
        }
    }
}
