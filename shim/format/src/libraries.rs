//! What a shared library is, by the start of its name. A DLL is taken as if `lib` began that.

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
    Mpi,
    OtherGpuApi,
}

const ROLES: &[(Role, &[&str])] = &[
    (Role::Driver, &["libcuda.so", "libnvcuda.dll", "libnvcuda64.dll"]),
    (Role::Runtime, &["libcudart.", "libcudart-", "libcudart64_"]),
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
            "libapi-ms-",
            "libkernel32.",
            "libkernelbase.",
            "libmsvcp",
            "libmsvcrt.",
            "libntdll.",
            "libucrtbase",
            "libvcruntime",
            "libwinpthread",
        ],
    ),
    (
        Role::Gl,
        &["libGL.so", "libOpenGL.so", "libGLESv2.so", "libEGL.so", "libGLX.so", "libopengl32."],
    ),
    (
        Role::Mpi,
        &[
            "libmpi.so",
            "libmpi-",
            "libmpi_abi",
            "libmpi_cray",
            "libmpi_gnu",
            "libmpi_ibm",
            "libmpi_intel",
            "libmpi_mpifh",
            "libmpi_nvidia",
            "libmpi_usempi",
            "libmpich",
            "libmpifort",
        ],
    ),
    (Role::OtherGpuApi, &["libOpenCL.so", "libvulkan.so", "libopencl.dll", "libvulkan-1."]),
];

pub fn role(file_name: &[u8]) -> Option<Role> {
    let lower = file_name.to_ascii_lowercase();
    let as_library = [b"lib", lower.strip_prefix(b"lib").unwrap_or(&lower)].concat();
    let file_name = if lower.ends_with(b".dll") { &as_library } else { file_name };
    let matches =
        |starts: &[&str]| starts.iter().any(|start| file_name.starts_with(start.as_bytes()));
    ROLES.iter().find(|(_, starts)| matches(starts)).map(|(role, _)| *role)
}
