/* Runs the PE or Mach-O program that its argument names. It has no C library, and so adds few samples. */
#include "loader.h"

#if defined __x86_64__
__asm__(".text\n.globl _start\n_start: xor %ebp, %ebp; mov 16(%rsp), %rdi; call run; hlt\n");
#elif defined __i386__
__asm__(".text\n.globl _start\n_start: xor %ebp, %ebp; sub $12, %esp; push 20(%esp); call run; hlt\n");
#else
__asm__(".text\n.globl _start\n_start: mov x29, #0; mov x30, #0; ldr x0, [sp, #16]; bl run; brk #0\n");
#endif

void run(const char *path) {
    call_guest(load_guest(path));
    system_call(0, 0, 0, 0, 0, 0, END);
}
