// The C API of the unwind toolkit. This file is generated from the crate unwind-c.
//
// Errors    A function returns UWC_OK or a negative uwc_status. A null pointer is an error unless
//           the function says that it may be null. So is a handle of the wrong type.
// Owners    Nothing that you pass is kept after the call, unless the function says so. A handle is
//           yours until you free it, in any order. Freeing null does nothing. If a handle cannot
//           be made, you get null.
// Structs   A struct that has a `size` needs UWC_PREPARE. Zero is the default of every field.
//           Later versions may add fields at the end, and values to any enum.
// Threads   Many threads may use a const handle at once. Any other use must be the only one.
// Handlers  "Handler: yes" means that a signal handler or an allocator may call the function. It
//           does not allocate, lock or change errno. Allow it 16 KiB of stack.
// Systems   The functions that unwind, sample or label this process exist on Linux, Windows and macOS.
// Text      Names are UTF-8, and bad bytes become U+FFFD. Paths are bytes.

#ifndef UNWIND_C_H
#define UNWIND_C_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// What a function returns.
enum uwc_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    UWC_OK = 0,
    UWC_ERROR_NULL = -1,
    UWC_ERROR_HANDLE = -2,
    UWC_ERROR_SIZE = -3,
    UWC_ERROR_ARGUMENT = -4,
    UWC_ERROR_ARCHITECTURE = -5,
    UWC_ERROR_FILE = -6,
    UWC_ERROR_SYSTEM = -7,
    UWC_ERROR_NOT_FOUND = -8,
    UWC_ERROR_NOT_INITIALIZED = -9,
    UWC_ERROR_BUSY = -10,
    UWC_ERROR_ALREADY_RUNNING = -11,
    UWC_ERROR_INTERNAL = -12,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum uwc_status uwc_status;
#else
typedef int32_t uwc_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a walk ended. With all but the first two, the last frame has callers that were not found.
typedef enum uwc_stop {
    // There is evidence that the last frame is a root, and no frame is missing.
    UWC_STOP_COMPLETE = 0,
    // The last frame is a root, but the stack has a gap.
    UWC_STOP_ROOT_AFTER_GAP = 1,
    // The stack goes on, but the copy of it does not.
    UWC_STOP_STACK_COPY_ENDED = 2,
    UWC_STOP_NO_UNWIND_INFO = 3,
    UWC_STOP_BAD_TABLES = 4,
    // The caller that was found is not in code, follows no call, or lies outside the stack.
    UWC_STOP_IMPLAUSIBLE_CALLER = 5,
    UWC_STOP_NO_PROGRESS = 6,
    UWC_STOP_BUFFER_FULL = 7,
    UWC_STOP_UNKNOWN_REGISTER = 8,
    UWC_STOP_UNREADABLE_MEMORY = 9,
    UWC_STOP_SKIPPED_RESUME_POINT = 10,
    // The code allows more than one caller, and nothing decides between them.
    UWC_STOP_AMBIGUOUS = 11,
    // The frame's library was loaded or unloaded while the sample was taken.
    UWC_STOP_MODULE_CHANGED = 12,
    // The frame needs more code analysis than `analysis_budget` has left.
    UWC_STOP_OVER_BUDGET = 13,
    // The caller is on another stack, which the memory lacks.
    UWC_STOP_OTHER_STACK = 14,
} uwc_stop;

// How a frame was found.
typedef enum uwc_method {
    // It is the one that the first registers describe.
    UWC_METHOD_REGISTERS = 0,
    UWC_METHOD_DWARF = 1,
    UWC_METHOD_EHABI = 2,
    UWC_METHOD_FRAME_POINTER = 3,
    UWC_METHOD_CODE_ANALYSIS = 4,
    // In the registers that the kernel saved for a signal handler.
    UWC_METHOD_SIGNAL_FRAME = 5,
    UWC_METHOD_RESUME_POINT = 6,
    // By an unwinder that was added in Rust.
    UWC_METHOD_CUSTOM = 7,
    UWC_METHOD_PE = 8,
    UWC_METHOD_COMPACT_UNWIND = 9,
    // By the table of a Go program.
    UWC_METHOD_GO = 10,
    UWC_METHOD_SFRAME = 11,
} uwc_method;

// What an address is.
typedef enum uwc_frame_kind {
    // An interrupted instruction: a sample's leaf, or the frame under a signal handler.
    UWC_KIND_INSTRUCTION = 0,
    // A return address, which may lie just past the end of the function that made the call.
    UWC_KIND_RETURN = 1,
} uwc_frame_kind;

typedef enum uwc_frame_flag {
    UWC_FRAME_EXACT_SP = 1,
    // The frame is known to run Thumb code.
    UWC_FRAME_THUMB = 2,
    // The step to this frame rests on a heuristic. The frame may be false, or a true one before it
    // may be missing.
    UWC_FRAME_GUESSED = 4,
} uwc_frame_flag;

typedef enum uwc_architecture {
    UWC_X86_64 = 1,
    UWC_AARCH64 = 2,
    // 32-bit ARM, with Thumb.
    UWC_ARM = 3,
    UWC_I686 = 4,
    UWC_RISCV64 = 5,
    UWC_RISCV32 = 6,
} uwc_architecture;

// What 32-bit ARM code runs as. Other architectures ignore it.
typedef enum uwc_instruction_set {
    // An odd `pc` is Thumb code. An even return address is not, and an even instruction may be.
    UWC_INSTRUCTIONS_BY_ADDRESS = 0,
    UWC_INSTRUCTIONS_ARM = 1,
    UWC_INSTRUCTIONS_THUMB = 2,
} uwc_instruction_set;

// How a module's bytes are laid out.
typedef enum uwc_layout {
    // As in its file.
    UWC_LAYOUT_FILE = 0,
    // As Windows or macOS has loaded it, from its header on, with zeroes for unreadable pages.
    UWC_LAYOUT_LOADED_IMAGE = 1,
} uwc_layout;

// What decides when a thread is sampled.
typedef enum uwc_clock {
    // Its own time on a CPU.
    UWC_CLOCK_CPU = 0,
    // Real time, whether it runs or waits. Under Linux, some system calls then fail with `EINTR`.
    UWC_CLOCK_WALL = 1,
    // Nothing here: you send it the signal. Only for Linux.
    UWC_CLOCK_EXTERNAL = 2,
} uwc_clock;

// A kind of profile file.
typedef enum uwc_format {
    // The one that the path's extension asks for.
    UWC_FORMAT_BY_NAME = 0,
    // A line of text for each stack: ".folded", ".collapsed" or ".txt".
    UWC_FORMAT_FOLDED = 1,
    // A flame graph: ".svg".
    UWC_FORMAT_SVG = 2,
    // For the Firefox Profiler: ".json".
    UWC_FORMAT_FIREFOX = 3,
    // ".pprof" or ".pb".
    UWC_FORMAT_PPROF = 4,
} uwc_format;

typedef enum uwc_label_kind {
    // It becomes a child of the function that holds its scope.
    UWC_LABEL_PLAIN = 0,
    // It is never shown, and has no name. An interpreter pushes one each time that its loop is entered.
    UWC_LABEL_MARKER = 1,
    // A frame of an interpreter. It stays with the marker before it, so its scope may lie anywhere.
    UWC_LABEL_INTERPRETED = 2,
} uwc_label_kind;

// How far a function was compiled. Profiles add up the tiers of one name.
typedef enum uwc_tier {
    UWC_TIER_UNKNOWN = 0,
    UWC_TIER_INTERPRETER = 1,
    UWC_TIER_BASELINE = 2,
    UWC_TIER_INTERMEDIATE = 3,
    UWC_TIER_OPTIMIZED = 4,
} uwc_tier;

// Finds the files of a process that ran on another machine, or on an earlier day.
typedef struct uwc_loader uwc_loader;

// An ELF, PE or Mach-O file of any architecture. One module serves every mapping of its file, in
// any number of address spaces.
typedef struct uwc_module uwc_module;

// The samples of one stretch of time, with the libraries, labels and JIT names of their moments.
typedef struct uwc_recording uwc_recording;

// Samples this process's threads. There is one at a time. In the child of a `fork` it has stopped, and
// holds no samples.
typedef struct uwc_sampler uwc_sampler;

// The code of one process. Tell it of each executable mapping, oldest first; a new one replaces
// whatever it covers.
typedef struct uwc_space uwc_space;

// Names addresses, and remembers what it has read.
typedef struct uwc_symbolizer uwc_symbolizer;

// The memory that a walk works in, with the cache that makes later walks fast. Keep one for each
// thread that walks. It may serve many address spaces; the last 32 keep their rules.
typedef struct uwc_workspace uwc_workspace;

// Each path may be null.
typedef struct uwc_loader_options {
    size_t size;
    // Every path is looked for below this, such as "/proc/PID/root".
    const char *sysroot;
    // More places for separate debug files, dSYMs and PDBs, beside "/usr/lib/debug".
    const char *const *debug_directories;
    size_t debug_directory_count;
    // A build-id cache of perf, for files that have since changed.
    const char *build_id_cache;
    // A dyld shared cache, for the libraries of macOS that are no files.
    const char *shared_cache;
    // The `uwc_architecture` to take from a fat file. The default is this machine's.
    uint32_t architecture;
    // It must be 0.
    uint32_t reserved;
} uwc_loader_options;

// The registers of one frame. Give all that you have: a step may need any of them.
typedef struct uwc_registers {
    size_t size;
    uint64_t pc;
    uint64_t sp;
    // The others, by their DWARF numbers. The frame pointer is 6 on x86-64, 29 on AArch64, and 11 or
    // 7 on ARM. The link register is 30 on AArch64 and 14 on ARM.
    uint64_t values[32];
    // Bit N says that `values[N]` is known.
    uint32_t known;
    // A `uwc_frame_kind`: what `pc` is.
    uint16_t kind;
    // A `uwc_instruction_set`.
    uint16_t instruction_set;
} uwc_registers;

// Where an address lies, for a profiler that looks up names elsewhere.
typedef struct uwc_place {
    size_t size;
    // The module's path as the process knew it. It has no terminating zero.
    const char *path;
    size_t path_length;
    // The GNU build id, Mach-O's UUID, or the GUID and age of a PDB. Null if there is none.
    const uint8_t *build_id;
    size_t build_id_length;
    // What the module's file calls the address.
    uint64_t file_address;
    // The stretch of the module's code that holds the address, and where in the file that starts.
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
} uwc_place;

// Copies `length` bytes at `address` to `buffer` and returns 0, or else returns another value. The
// address may be anything. It must return: no exception or `longjmp` may leave it.
typedef int (*uwc_read_function)(void *context, uint64_t address, void *buffer, size_t length);

// A thread's stack. Give `bytes` or `read`, and not both.
typedef struct uwc_stack {
    size_t size;
    // A copy of the stack, or of its youngest part.
    const void *bytes;
    size_t length;
    uwc_read_function read;
    // The first argument of `read`.
    void *context;
    // The address that the first of the bytes had. With `read`, 0 or the stack's lowest address.
    uint64_t start;
    // One past the stack's highest address, or 0 if that is not known.
    uint64_t top;
    // The bits of an AArch64 return address that hold a signature, or 0 for the system's usual ones.
    uint64_t signature_bits;
} uwc_stack;

// One frame of a call stack.
typedef struct uwc_frame {
    // Where execution resumes: not reduced by one, with no Thumb bit and no signature.
    uint64_t address;
    // The stack pointer when it resumes there. Without `UWC_FRAME_EXACT_SP`, only a lower bound.
    uint64_t sp;
    // A `uwc_frame_kind`.
    uint16_t kind;
    // A `uwc_method`: how the frame was found.
    uint16_t method;
    // 0, or the `uwc_stop` that says why frames may be missing between this one and the one before.
    uint16_t gap;
    // Bits of `uwc_frame_flag`.
    uint16_t flags;
} uwc_frame;

// Where a walk puts its frames, and what it found. Make one with `uwc_make_trace`, and reuse it.
typedef struct uwc_trace {
    size_t size;
    // Your array, which is filled youngest frame first. A full one ends the walk.
    struct uwc_frame *frames;
    size_t capacity;
    // `sizeof(uwc_frame)`.
    size_t frame_size;
    // Out: how many frames there are.
    size_t count;
    // Out: a `uwc_stop`. After an error there are no frames, and it is `UWC_STOP_NO_PROGRESS`.
    uint32_t stop;
    // How many instructions code analysis may follow in one walk, or 0 for no limit.
    uint32_t analysis_budget;
} uwc_trace;

typedef struct uwc_symbolizer_options {
    size_t size;
    // Unless 0, only symbol tables are read. That is much faster, and gives no inlined functions,
    // files or lines.
    size_t symbols_only;
} uwc_symbolizer_options;

// A function, and a place in its source.
typedef struct uwc_function {
    size_t size;
    // Demangled, without C++ parameters. A function with no name is called "library+0xstart".
    const char *name;
    // As the linker knows it.
    const char *linkage_name;
    // Null if it is not known.
    const char *file;
    // That of the instruction, or of the inlined call that holds it. 0 if it is not known.
    uint32_t line;
    // 1 if it was inlined into the function at the next depth, and 0 if it is the last.
    uint16_t is_inlined;
    // 0 if the name is made up.
    uint16_t is_named;
} uwc_function;

// The extent of one stack, which grows down.
typedef struct uwc_bounds {
    size_t size;
    // The lowest address that it may grow to.
    size_t bottom;
    // One past its highest address.
    size_t top;
    // The part that is certainly mapped, and stays so while the thread lives.
    size_t readable_start;
    size_t readable_end;
} uwc_bounds;

// A function that was inlined into generated code.
typedef struct uwc_inlined {
    size_t size;
    const char *name;
    uint64_t start;
    uint64_t end;
} uwc_inlined;

// One function of generated code.
typedef struct uwc_jit_function {
    size_t size;
    const char *name;
    // Its addresses, without a Thumb bit.
    uint64_t start;
    uint64_t end;
    // Its `end - start` bytes, which make it unwind rightly at every instruction. With null, it unwinds
    // by frame pointers and resume points.
    const void *code;
    // Where several hold an address, each was inlined into the one before it.
    const struct uwc_inlined *inlined;
    size_t inlined_count;
    // Its source file, or null.
    const char *file;
    uint32_t line;
    // A `uwc_tier`.
    uint32_t tier;
} uwc_jit_function;

// Stands for a label or a resume point from its push to `uwc_pop`. Make it a local variable: its address
// says which native frame a label belongs to. It must not move meanwhile, and stays on its thread.
typedef struct uwc_scope {
    size_t opaque[2];
} uwc_scope;

// A thread holds 64 KiB of labels. A name or text is cut at 2,047 bytes, and a category at 255.
typedef struct uwc_label {
    size_t size;
    const char *name;
    // Null, or text that differs from one push to the next, such as a URL.
    const char *text;
    // Null, or a category for the Firefox Profiler.
    const char *category;
    // A `uwc_label_kind`.
    uint32_t kind;
    // The line of an interpreted frame, from 1.
    uint32_t line;
} uwc_label;

// What a recording holds, and what it lacks.
typedef struct uwc_totals {
    size_t size;
    uint64_t samples;
    // Those whose stop is `UWC_STOP_COMPLETE`.
    uint64_t complete_samples;
    // Those that found no room, or were skipped to leave their thread its time.
    uint64_t lost_samples;
    // Threads to which the system refused a timer.
    uint64_t lost_threads;
    // How long the recording lasted.
    uint64_t nanoseconds;
} uwc_totals;

typedef struct uwc_sampler_options {
    size_t size;
    // A `uwc_clock`.
    uint32_t clock;
    // Samples in each second of a thread's clock, up to 10,000. The default is 1,000.
    uint32_t frequency;
    // Only for Linux. The default is `SIGPROF`. A handler that it already has goes on getting your own signals.
    int signal;
    // Unless 0, a thread is sampled only after `uwc_sampler_select`.
    uint32_t selected_threads_only;
    // Native frames in a sample, up to 65,536. The default is 1,024.
    uint32_t max_frames;
    // Samples that may wait for the sampler's own thread, up to 65,536. The default is 512.
    uint32_t buffered_samples;
} uwc_sampler_options;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The cause of this thread's last error, such as which argument or file was wrong. Only functions
// that say "Handler: no" set it; for the others there is `uwc_status_message`.
//
// The text is the library's, never null, and lasts until the thread's next such call. Handler: no.
const char *uwc_last_error(void);

// What a `uwc_status` means. The text is static, and never null. Handler: yes.
const char *uwc_status_message(int32_t status);

// Makes a loader. `options` may be null. Handler: no.
uwc_status uwc_loader_new(const struct uwc_loader_options *options, struct uwc_loader **result);

// Handler: no.
uwc_status uwc_loader_free(struct uwc_loader *loader);

// Loads the file that a process mapped from `path`. `loader` may be null.
//
// `file_offset` is the mapping's, and picks the image in an APK or a fat file. With a build id, only
// that build is accepted; give null and 0 for none. The file is mapped, so it must not be truncated
// or rewritten in place while anything uses the module. Handler: no.
uwc_status uwc_module_load(const struct uwc_loader *loader,
                           const char *path,
                           uint64_t file_offset,
                           const uint8_t *build_id,
                           size_t build_id_length,
                           struct uwc_module **result);

// Makes a module of a copy of `bytes`, and calls it `path`. `layout` is a `uwc_layout`. Handler: no.
uwc_status uwc_module_from_bytes(const char *path,
                                 const void *bytes,
                                 size_t length,
                                 uint32_t layout,
                                 struct uwc_module **result);

// Makes a stand-in for a file that could not be loaded. Map it, so that its addresses still count
// as code. Give null and 0 for no build id. Handler: no.
uwc_status uwc_module_missing(const char *path,
                              const uint8_t *build_id,
                              size_t build_id_length,
                              struct uwc_module **result);

// Address spaces that have mapped the module keep it alive. Handler: no.
uwc_status uwc_module_free(struct uwc_module *module);

// Reads the user registers of a perf sample: one value for each bit of `sample_regs_user`, which must
// have those of the program counter and SP.
//
// `process` and `kernel` are each a `uwc_architecture`. They differ for a 32-bit process under a 64-bit
// kernel. Handler: yes.
uwc_status uwc_registers_from_perf(uint32_t process,
                                   uint32_t kernel,
                                   uint64_t sample_regs_user,
                                   const uint64_t *values,
                                   size_t count,
                                   struct uwc_registers *registers);

// Makes an address space with no code, for a `uwc_architecture`. Handler: no.
uwc_status uwc_space_new(uint32_t architecture, struct uwc_space **result);

// Makes a copy for a child process, in constant time. Handler: no.
uwc_status uwc_space_fork(const struct uwc_space *space, struct uwc_space **result);

// Adds one executable mapping of a module's file, as `/proc/PID/maps` or perf reports it. For Windows
// and macOS that may be the whole image, at offset 0.
//
// The space keeps the module alive. It fails if the file has no code there. Handler: no.
uwc_status uwc_space_map_module(struct uwc_space *space,
                                uint64_t start,
                                uint64_t end,
                                uint64_t file_offset,
                                const struct uwc_module *module);

// Adds a whole module, where an address in the process is one in the file plus `bias`, as
// `dl_iterate_phdr` reports it. The space keeps the module alive. Handler: no.
uwc_status uwc_space_add_module(struct uwc_space *space, uint64_t bias, const struct uwc_module *module);

// Adds executable memory that no file backs. `code` is null, or else its `end - start` bytes, from a
// copy of which its frames are then worked out. Handler: no.
uwc_status uwc_space_map_anonymous(struct uwc_space *space, uint64_t start, uint64_t end, const void *code);

// Says that a range is no longer code: it was unmapped, or mapped again as data. Handler: no.
uwc_status uwc_space_unmap(struct uwc_space *space, uint64_t start, uint64_t end);

// Adds every executable mapping in the text of a `/proc/PID/maps`, and loads their files.
//
// A file that cannot be used is no error, and its mappings count as code without tables. Such files
// are counted in `unusable`, and `uwc_last_error` then has a line on each. `loader` and `unusable` may
// be null. A malformed line is an error, but all the others are added. Handler: no.
uwc_status uwc_space_map_proc_maps(struct uwc_space *space,
                                   const struct uwc_loader *loader,
                                   const char *text,
                                   size_t length,
                                   size_t *unusable);

// Finds the module whose code holds `address`, or else gives `UWC_ERROR_NOT_FOUND`. The pointers are
// the space's, and last until it is changed or freed. Handler: yes.
uwc_status uwc_space_locate(const struct uwc_space *space, uint64_t address, struct uwc_place *place);

// Handler: no.
uwc_status uwc_space_free(struct uwc_space *space);

// Makes a workspace for a `uwc_architecture`. It caches from 64 to 65,536 `rules` of 40 bytes, whichever
// is nearest, or with 0 enough for a large program. Handler: no.
uwc_status uwc_workspace_new(uint32_t architecture, size_t rules, struct uwc_workspace **result);

// Handler: no.
uwc_status uwc_workspace_free(struct uwc_workspace *workspace);

// Unwinds a copied stack. A stack that cannot be followed to its root is no error: see the trace's
// `stop`. Handler: yes, with a workspace that the interrupted code is not using.
uwc_status uwc_walk(const struct uwc_space *space,
                    struct uwc_workspace *workspace,
                    const struct uwc_registers *registers,
                    const struct uwc_stack *stack,
                    struct uwc_trace *trace);

// The stable name of a `uwc_method`, such as "dwarf", or else "unknown". It is static. Handler: yes.
const char *uwc_method_name(uint32_t method);

// The stable name of a `uwc_stop`, such as "complete", or else "unknown". It is static. Handler: yes.
const char *uwc_stop_name(uint32_t stop);

// Makes a symbolizer. `options` may be null. Handler: no.
uwc_status uwc_symbolizer_new(const struct uwc_symbolizer_options *options, struct uwc_symbolizer **result);

// Names the function at `address`, which for a frame is its `uwc_lookup_address`. Start at `depth` 0,
// the innermost function, and go on while `is_inlined`. An address in no module, or a depth past
// the last, gives `UWC_ERROR_NOT_FOUND`.
//
// The strings are the symbolizer's, and last until its next use. Handler: no.
uwc_status uwc_symbolize(struct uwc_symbolizer *symbolizer,
                         const struct uwc_space *space,
                         uint64_t address,
                         size_t depth,
                         struct uwc_function *function);

// Handler: no.
uwc_status uwc_symbolizer_free(struct uwc_symbolizer *symbolizer);

// The stack that this thread was created with, which on a fiber is not the one in use. Handler: no.
uwc_status uwc_stack_bounds(struct uwc_bounds *bounds);

// The stack of another thread, given by its `pthread_t`. It must be neither suspended nor gone.
// Handler: no.
uwc_status uwc_thread_stack_bounds(size_t thread, struct uwc_bounds *bounds);

// This thread's alternate signal stack, or else `UWC_ERROR_NOT_FOUND`. Handler: yes.
uwc_status uwc_alternate_stack_bounds(struct uwc_bounds *bounds);

// Makes generated code known to every later walk. Call it before the code runs. It replaces each
// function that it overlaps. The code and the names are copied. Handler: no.
uwc_status uwc_register_jit(const struct uwc_jit_function *function);

// Forgets each function that overlaps the range. Call it once the code is on no stack. Handler: no.
uwc_status uwc_unregister_jit(uint64_t start, uint64_t end);

// Puts a label with a copy of `name` in this thread's samples, until `uwc_pop`. Your scope is in use
// until then. Handler: no.
uwc_status uwc_push_name(struct uwc_scope *scope, const char *name);

// The same with any kind of label. Its strings are copied. Handler: no.
uwc_status uwc_push_label(struct uwc_scope *scope, const struct uwc_label *label);

// Moves an interpreted frame to another line. Handler: no.
uwc_status uwc_set_line(struct uwc_scope *scope, uint32_t line);

// Says whether an interpreted frame's function now runs as JIT code further down the stack. It is then
// shown once, as the JIT frame. Handler: no.
uwc_status uwc_set_replaced(struct uwc_scope *scope, int is_replaced);

// Counts the samples. Handler: no.
uwc_status uwc_recording_totals(const struct uwc_recording *recording, struct uwc_totals *totals);

// Names every frame, and writes a profile in a `uwc_format`, gzipped if `path` ends in ".gz". After an
// error an older file is as it was. `title` may be null. Handler: no.
uwc_status uwc_recording_save(const struct uwc_recording *recording,
                              const char *path,
                              uint32_t format,
                              const char *title);

// Handler: no.
uwc_status uwc_recording_free(struct uwc_recording *recording);

// Records the calling function's frame until `uwc_pop`, so that a walk that gets lost in generated code
// goes on from there, with a marked gap. Your scope is in use until then.
//
// Call it in the very function that calls the generated code, just before, and pass that code no
// arguments on the stack. A thread holds 256 resume points. Handler: no.
uwc_status uwc_push_resume_point(struct uwc_scope *scope);

// Starts one thread of its own, and under Linux a signal handler and timers. `options` may be null.
// Handler: no.
uwc_status uwc_sampler_start(const struct uwc_sampler_options *options, struct uwc_sampler **result);

// Starts sampling a thread, or with 0 this one. Its id is that of `gettid` or `GetCurrentThreadId`, or the
// low half of that of `pthread_threadid_np`. Handler: no.
uwc_status uwc_sampler_select(const struct uwc_sampler *sampler, uint32_t tid);

// Stops sampling a thread, given as for `uwc_sampler_select`. Handler: no.
uwc_status uwc_sampler_deselect(const struct uwc_sampler *sampler, uint32_t tid);

// Takes the samples since the start or the last call, while sampling goes on. They stay in memory until
// they are taken, so call this now and then in a long run. Handler: no.
uwc_status uwc_sampler_take(const struct uwc_sampler *sampler, struct uwc_recording **result);

// Stops and frees the sampler. The samples that have not been taken go to `result`, unless that is
// null. Handler: no.
uwc_status uwc_sampler_stop(struct uwc_sampler *sampler, struct uwc_recording **result);

// Gives this thread a name in profiles, and records the exact bounds of its stack, until it ends. This
// is optional: other threads go by the kernel's name. Handler: no.
uwc_status uwc_register_thread(const char *name);

// Undoes `uwc_register_thread` before the thread ends. Handler: no.
uwc_status uwc_unregister_thread(void);

// Pops a label or a resume point, and any younger ones that an exception or `longjmp` has left behind.
// Handler: no.
uwc_status uwc_pop(struct uwc_scope *scope);

// Makes everything that `uwc_backtrace` and `uwc_walk_context` need, and surveys the process's code.
//
// Call it again after mapping code that you do not register, and after loading a library, except with
// glibc 2.35 or later. It also finishes the code analyses that ran over a budget. A running sampler
// does all of that by itself. Handler: no.
uwc_status uwc_init(void);

// Takes this thread's stack. The first frame is the caller's. It needs `uwc_init`. Handler: yes.
uwc_status uwc_backtrace(struct uwc_trace *trace);

// Takes this thread's stack from a `ucontext_t`, such as the third argument of an `SA_SIGINFO` handler.
// Under Windows it is a `CONTEXT`. No register value makes it fault. It needs `uwc_init`. Handler: yes.
uwc_status uwc_walk_context(const void *context, struct uwc_trace *trace);

// Reads the registers in a `ucontext_t` of this process, or under Windows in a `CONTEXT`. Handler: yes.
uwc_status uwc_registers_from_context(const void *context, struct uwc_registers *registers);

// Copies the stack that this thread's `registers` point into, for a later `uwc_walk`. The copy ends at
// the stack's top, at unreadable memory or where `buffer` does.
//
// `stack` then describes it, and points into your buffer. Handler: yes.
uwc_status uwc_copy_stack(const struct uwc_registers *registers,
                          void *buffer,
                          size_t capacity,
                          struct uwc_stack *stack);

// Makes an address space of this process's modules as they are now, to unwind or name its stacks. It
// stays usable when they are unloaded, and lacks JIT ranges. Handler: no.
uwc_status uwc_space_of_this_process(struct uwc_space **result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

// Gives a struct its size, and all other fields their defaults. Handler: yes.
#define UWC_PREPARE(pointer) (memset((pointer), 0, sizeof *(pointer)), (void)((pointer)->size = sizeof *(pointer)))

// A trace that fills your array. Handler: yes.
static inline uwc_trace uwc_make_trace(uwc_frame *frames, size_t capacity) {
    uwc_trace trace;
    UWC_PREPARE(&trace);
    trace.frames = frames;
    trace.capacity = capacity;
    trace.frame_size = sizeof *frames;
    return trace;
}

// The address under which to look up a frame's module, function and line. Handler: yes.
static inline uint64_t uwc_lookup_address(uwc_frame frame) {
    return frame.kind == UWC_KIND_RETURN && frame.address != 0 ? frame.address - 1 : frame.address;
}

#endif // UNWIND_C_H
