// A headless EGL program that fills a shared pixel buffer with a kernel and uploads it to a texture.
// It declares what it uses, so that it needs no OpenGL headers.
#include <cstdio>
#include <dlfcn.h>

extern "C" cudaError_t cudaGraphicsGLRegisterBuffer(cudaGraphicsResource **, unsigned, unsigned);

static void *(*find)(const char *);
template <class R = int, class... A> R call(const char *name, A... arguments) { return ((R(*)(A...))find(name))(arguments...); }

__global__ void paint(unsigned *pixels, unsigned frame) { pixels[blockIdx.x * blockDim.x + threadIdx.x] = frame; }

int main() {
    const int side = 1024, unpack_buffer = 0x88ec, dynamic_draw = 0x88e8, texture_2d = 0xde1, rgba = 0x1908, bytes = 0x1401;
    find = (void *(*)(const char *))dlsym(dlopen("libEGL.so.1", RTLD_NOW), "eglGetProcAddress");
    void *device, *config, *none = 0;
    int found, choice[] = {0x3033, 1, 0x3040, 8, 0x3038}, size[] = {0x3057, 16, 0x3056, 16, 0x3038};
    call("eglQueryDevicesEXT", 1, &device, &found);
    void *display = call<void *>("eglGetPlatformDisplayEXT", 0x313f, device, none);
    if (!call("eglInitialize", display, none, none)) return puts("no display"), 1;
    call("eglChooseConfig", display, choice, &config, 1, &found), call("eglBindAPI", 0x30a2);
    void *surface = call<void *>("eglCreatePbufferSurface", display, config, size);
    call("eglMakeCurrent", display, surface, surface, call<void *>("eglCreateContext", display, config, none, none));

    unsigned buffer, texture, *pixels, last[side * side];
    call("glGenTextures", 1, &texture), call("glBindTexture", texture_2d, texture);
    call("glTexImage2D", texture_2d, 0, rgba, side, side, 0, rgba, bytes, none);
    call("glGenBuffers", 1, &buffer), call("glBindBuffer", unpack_buffer, buffer);
    call("glBufferData", unpack_buffer, 4L * side * side, none, dynamic_draw);
    cudaGraphicsResource *shared;
    size_t length;
    if (cudaGraphicsGLRegisterBuffer(&shared, buffer, 0)) return puts("not registered"), 1;
    for (unsigned frame = 1; frame <= 200; frame++) {
        cudaGraphicsMapResources(1, &shared), cudaGraphicsResourceGetMappedPointer((void **)&pixels, &length, shared);
        paint<<<side * side / 256, 256>>>(pixels, frame);
        cudaGraphicsUnmapResources(1, &shared);
        call("glTexSubImage2D", texture_2d, 0, 0, 0, side, side, rgba, bytes, none);
        call("eglSwapBuffers", display, surface);
    }
    int bound;
    call("glGetTexImage", texture_2d, 0, rgba, bytes, last), call("glGetIntegerv", 0x8894, &bound);
    printf("%u %d %d\n", last[side], bound, call("glGetError"));
}
