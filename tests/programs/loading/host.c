// Usage: host PLUGIN FLAGS TIMES. Loads the plugin, calls its `run`, and unloads it.
#include "gpu.h"

int main(int count, char **arguments) {
    TIMES(atoi(arguments[3])) {
        void *plugin = dlopen(arguments[1], atoi(arguments[2]));
        EXPECT(plugin);
        OK(((int (*)(long))dlsym(plugin, "run"))(7));
        OK(dlclose(plugin));
    }
}
