// Switches cuwhy off and on inside a running process. Processes differ from one another by more
// than cuwhy adds, so the two are compared within one, on the same memory, moments apart.
//
// Off, the program never enters cuwhy: every pointer to a hook is set back to the real function,
// and every patched entry point gets back the bytes that its file has.
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct { unsigned long on, off, *place; } Change;
static Change hooks[4096], changes[65536];
static int hook_count, change_count;

static char *map_file(const char *path) {
    int fd = open(*path ? path : "/proc/self/exe", O_RDONLY);
    char *file = mmap(0, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    return close(fd), file;
}

static int by_hook(const void *a, const void *b) {
    return (((Change *)a)->on > ((Change *)b)->on) - (((Change *)a)->on < ((Change *)b)->on);
}

// For each function that a CUDA library exports, the linker gives the hook and the file the original.
static int find_hooks(struct dl_phdr_info *module, size_t size, void *unused) {
    if (!strstr(module->dlpi_name, "/libcuda.so") && !strstr(module->dlpi_name, "/libcudart.so")) return 0;
    char *file = map_file(module->dlpi_name);
    void *library = dlopen(module->dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
    ElfW(Shdr) *sections = (void *)(file + ((ElfW(Ehdr) *)file)->e_shoff), *table = sections;
    while (table->sh_type != SHT_DYNSYM) table++;
    ElfW(Sym) *symbol = (void *)(file + table->sh_offset);
    for (int left = table->sh_size / sizeof *symbol; left--; symbol++) {
        if (!symbol->st_shndx || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
        void *hook = dlsym(library, file + sections[table->sh_link].sh_offset + symbol->st_name);
        Change change = {(unsigned long)hook, module->dlpi_addr + symbol->st_value};
        if (hook && change.on != change.off) hooks[hook_count++] = change;
    }
    return 0;
}

static void add_change(unsigned long *place, unsigned long off, int protection) {
    mprotect((void *)((long)place & -4096), 4096, protection);
    changes[change_count++] = (Change){*place, off, place};
}

static void find_pointers(unsigned long *word, unsigned long *end) {
    for (; word < end; word++) {
        Change *hook = *word < hooks->on ? 0 : bsearch(word, hooks, hook_count, sizeof *hooks, by_hook);
        if (hook) add_change(word, hook->off, PROT_READ | PROT_WRITE);
    }
}

static void find_pointers_in_heap(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    void *start, *end;
    for (char line[4200]; fgets(line, sizeof line, maps);)
        if (strstr(line, "[heap]") && sscanf(line, "%p-%p", &start, &end) == 2) find_pointers(start, end);
}

static int find_changes(struct dl_phdr_info *module, size_t size, void *unused) {
    if (strstr(module->dlpi_name, "libcuwhy") || strstr(module->dlpi_name, "/switch")) return 0;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        unsigned long *words = (void *)((module->dlpi_addr + segment->p_vaddr) & -8), count = segment->p_memsz / 8;
        if (segment->p_type != PT_LOAD) continue;
        if (segment->p_flags & PF_W) {
            find_pointers(words, words + count);
        } else if (segment->p_flags & PF_X && !*module->dlpi_name) {
            unsigned long *original = (void *)(map_file("") + (segment->p_offset & -8));
            for (unsigned long i = 0; i < count; i++)
                if (words[i] != original[i]) add_change(words + i, original[i], PROT_READ | PROT_WRITE | PROT_EXEC);
        }
    }
    return 0;
}

// Returns how many words it set, which is 0 without cuwhy.
int switch_cuwhy(int on) {
    static int has_looked;
    if (!has_looked++) {
        dl_iterate_phdr(find_hooks, 0);
        qsort(hooks, hook_count, sizeof *hooks, by_hook);
        if (hook_count) dl_iterate_phdr(find_changes, 0), find_pointers_in_heap();
    }
    for (Change *change = changes; change < changes + change_count; change++)
        if (*change->place == (on ? change->off : change->on)) *change->place = on ? change->on : change->off;
    return change_count;
}
