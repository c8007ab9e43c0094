//! What a shared library is, by the start of its name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Driver,
    Runtime,
    /// cuBLAS and its kin.
    NvidiaLibrary,
    /// Checks every status for its caller.
    Framework,
    /// The C and C++ libraries, and language runtimes.
    System,
    Gl,
    OtherGpuApi,
}

const ROLES: &[(Role, &[&str])] = &[
    (Role::Driver, &["libcuda.so"]),
    (Role::Runtime, &["libcudart.", "libcudart-"]),
    (
        Role::NvidiaLibrary,
        &[
            "libcublas",
            "libcudnn",
            "libcudss",
            "libcufft",
            "libcufile",
            "libcupti",
            "libcurand",
            "libcusolver",
            "libcusparse",
            "libcutensor",
            "libnccl",
            "libnpp",
            "libnvblas",
            "libnvcuvid",
            "libnvidia-",
            "libnvinfer",
            "libnvjpeg",
            "libnvoptix",
            "libnvperf",
            "libnvrtc",
            "libnvshmem",
            "nvshmem_",
            "libToolsInjection",
        ],
    ),
    (Role::Framework, &["libc10", "libtorch", "libtensorflow", "libonnxruntime", "xla_cuda"]),
    (
        Role::System,
        &[
            "ld-linux",
            "libc.so",
            "libc-2.",
            "libc++",
            "libffi",
            "libgcc_s",
            "libgomp",
            "libpthread",
            "libpython",
            "libstdc++",
        ],
    ),
    (Role::Gl, &["libGL.so", "libOpenGL.so", "libGLESv2.so", "libEGL.so", "libGLX.so"]),
    (Role::OtherGpuApi, &["libOpenCL.so", "libvulkan.so"]),
];

pub fn role(file_name: &[u8]) -> Option<Role> {
    let matches =
        |starts: &[&str]| starts.iter().any(|start| file_name.starts_with(start.as_bytes()));
    ROLES.iter().find(|(_, starts)| matches(starts)).map(|(role, _)| *role)
}
