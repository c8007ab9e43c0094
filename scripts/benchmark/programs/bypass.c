// Switches cuwhy off and on inside one process, so that both are measured with one memory layout.
//
// For each function that a shared CUDA library exports, the dynamic linker's answer is cuwhy's
// hook and the file's answer is the real function. Off, each hook starts with a jump to the latter.
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct { char *hook, on[14], off[14]; } switches[4096];
static int count;

static int add_library(struct dl_phdr_info *module, size_t size, void *unused) {
    if (!strstr(module->dlpi_name, "/libcuda.so") && !strstr(module->dlpi_name, "/libcudart.so")) return 0;
    int fd = open(module->dlpi_name, O_RDONLY);
    char *file = mmap(0, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    void *library = dlopen(module->dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
    ElfW(Shdr) *sections = (void *)(file + ((ElfW(Ehdr) *)file)->e_shoff), *table = sections;
    while (table->sh_type != SHT_DYNSYM) table++;
    ElfW(Sym) *symbol = (void *)(file + table->sh_offset);
    for (int left = table->sh_size / sizeof *symbol; left--; symbol++) {
        if (!symbol->st_shndx || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
        char *real = (char *)module->dlpi_addr + symbol->st_value;
        char *hook = dlsym(library, file + sections[table->sh_link].sh_offset + symbol->st_name);
        if (!hook || hook == real) continue;
        mprotect((void *)((long)hook & -4096), 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
        memcpy(switches[count].on, switches[count].hook = hook, 14);
        long far = real - (hook + 5);
        int near = far;
        char *off = switches[count++].off;
        if (near == far) *off = 0xe9, memcpy(off + 1, &near, 4);
        else memcpy(off, "\xff\x25\0\0\0\0", 6), memcpy(off + 6, &real, 8);
    }
    return close(fd);
}

// Returns how many hooks it switched.
int bypass(int is_off) {
    if (!count) dl_iterate_phdr(add_library, 0);
    for (int i = 0; i < count; i++) memcpy(switches[i].hook, is_off ? switches[i].off : switches[i].on, 14);
    return count;
}
