/* Loads a PE or Mach-O program into a Linux process, so that its code runs as it was compiled.
 *
 * The program is mapped at the address for which it was linked, so nothing is relocated. It must
 * need nothing of its system, and in a PE file each section must start on a page. */

#if defined __x86_64__
enum { OPEN_AT = 257, MAP = 9, END = 231 };
/* Both conventions are kept by a caller that leaves home slots and expects least to be preserved. */
__asm__(".text\n.globl system_call, call_guest, bind_import\n"
        "system_call: mov %rcx, %r10; mov 8(%rsp), %rax; syscall; ret\n"
        "call_guest: .cfi_startproc; sub $40, %rsp; .cfi_def_cfa_offset 48; call *%rdi\n"
        "add $40, %rsp; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
        "bind_import: add $16, %rsp; ret\n");
#elif defined __i386__
enum { OPEN_AT = 295, MAP = 90, END = 252 };
/* This `mmap` reads its six arguments from memory. The other calls have at most three. */
__asm__(".text\n.globl system_call, call_guest, bind_import\n"
        "system_call: push %ebx; mov 32(%esp), %eax; lea 8(%esp), %ebx; cmp $90, %eax; je 1f\n"
        "mov (%ebx), %ebx; mov 12(%esp), %ecx; mov 16(%esp), %edx\n"
        "1: int $0x80; pop %ebx; ret\n"
        "call_guest: jmp *4(%esp)\n"
        "bind_import: ret\n");
#else
enum { OPEN_AT = 56, MAP = 222, END = 94 };
__asm__(".text\n.globl system_call, call_guest, bind_import\n"
        "system_call: mov x8, x6; svc #0; ret\n"
        "call_guest: br x0\n"
        "bind_import: add sp, sp, #16; ret\n");
#endif

long system_call(long a, long b, long c, long d, long e, long f, long number);
void call_guest(unsigned long entry);
/* Stands in for dyld's binder, and for the function that it would go on to. */
void bind_import(void);

#define AT(type, base, offset) (*(const type *)((base) + (offset)))
#define U16(base, offset) AT(unsigned short, base, offset)
#define U32(base, offset) AT(unsigned, base, offset)
#define U64(base, offset) AT(unsigned long, base, offset)

enum { READ_WRITE_EXECUTE = 7, PRIVATE = 2, FIXED = 0x10, ANONYMOUS = 0x20 };

static void map_part(long file, long address, long size, long offset, long size_in_file) {
    if (system_call(address, size, READ_WRITE_EXECUTE, PRIVATE | FIXED | ANONYMOUS, -1, 0, MAP) < 0)
        system_call(3, 0, 0, 0, 0, 0, END);
    system_call(address, size_in_file, READ_WRITE_EXECUTE, PRIVATE | FIXED, file, offset, MAP);
}

static unsigned long load_pe(long file, const char *bytes) {
    const char *header = bytes + U32(bytes, 60), *section = header + 24 + U16(header, 20);
    unsigned long base = sizeof base == 4 ? U32(header, 52) : U64(header, 48);
    for (int left = U16(header, 6); left; left--, section += 40)
        map_part(file, base + U32(section, 12), U32(section, 8), U32(section, 20), U32(section, 16));
    return base + U32(header, 40);
}

static unsigned long load_mach_o(long file, const char *bytes) {
    enum { SEGMENT = 0x19, MAIN = 0x80000028, NON_LAZY_POINTERS = 6 };
    const char *command = bytes + 32;
    unsigned long entry = 0;
    for (int left = U32(bytes, 16); left; left--, command += U32(command, 4)) {
        if (U32(command, 0) == MAIN) entry += U64(command, 8);
        if (U32(command, 0) != SEGMENT || !U64(command, 48)) continue;
        map_part(file, U64(command, 24), U64(command, 32), U64(command, 40), U64(command, 48));
        if (!U64(command, 40)) entry += U64(command, 24);
        const char *section = command + 72;
        for (int sections = U32(command, 64); sections; sections--, section += 80)
            if ((U32(section, 64) & 0xff) == NON_LAZY_POINTERS)
                *(void (**)(void))U64(section, 32) = bind_import;
    }
    return entry;
}

/* Gives the program's entry point. */
static unsigned long load_guest(const char *path) {
    enum { CURRENT_FOLDER = -100, READ = 1 };
    long file = system_call(CURRENT_FOLDER, (long)path, 0, 0, 0, 0, OPEN_AT);
    if (file < 0) system_call(2, 0, 0, 0, 0, 0, END);
    const char *bytes = (const char *)system_call(0, 4096, READ, PRIVATE, file, 0, MAP);
    return bytes[0] == 'M' ? load_pe(file, bytes) : load_mach_o(file, bytes);
}
