//! The real driver's statuses, and its log of explanations.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::OnceLock;

#[derive(Clone, Copy)]
pub struct Failure {
    status: u32,
    name: &'static CStr,
    explanation: Option<&'static str>,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

macro_rules! failures {
    ($($constant:ident = $status:literal $name:literal,)*) => {
        $(pub const $constant: Failure = Failure { status: $status, name: $name, explanation: None };)*
        const ALL: &[Failure] = &[$($constant),*];
    };
}

failures! {
    INVALID_VALUE = 1 c"CUDA_ERROR_INVALID_VALUE",
    OUT_OF_MEMORY = 2 c"CUDA_ERROR_OUT_OF_MEMORY",
    NOT_INITIALIZED = 3 c"CUDA_ERROR_NOT_INITIALIZED",
    NO_DEVICE = 100 c"CUDA_ERROR_NO_DEVICE",
    INVALID_DEVICE = 101 c"CUDA_ERROR_INVALID_DEVICE",
    INVALID_IMAGE = 200 c"CUDA_ERROR_INVALID_IMAGE",
    INVALID_CONTEXT = 201 c"CUDA_ERROR_INVALID_CONTEXT",
    INVALID_HANDLE = 400 c"CUDA_ERROR_INVALID_HANDLE",
    ILLEGAL_STATE = 401 c"CUDA_ERROR_ILLEGAL_STATE",
    NOT_FOUND = 500 c"CUDA_ERROR_NOT_FOUND",
    NOT_READY = 600 c"CUDA_ERROR_NOT_READY",
    ILLEGAL_ADDRESS = 700 c"CUDA_ERROR_ILLEGAL_ADDRESS",
    CAPTURE_UNSUPPORTED = 900 c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
    CAPTURE_INVALIDATED = 901 c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
}

impl Failure {
    pub const fn because(self, explanation: &'static str) -> Self {
        Self { explanation: Some(explanation), ..self }
    }
}

type Callback = unsafe extern "C" fn(*mut c_void, u32, *const c_char, usize);

static LISTENER: OnceLock<(Callback, usize)> = OnceLock::new();

#[inline]
pub fn report(function: &str, result: Result) -> u32 {
    let Err(failure) = result else { return 0 };
    if failure.status != NOT_READY.status {
        log(function, failure);
    }
    failure.status
}

#[cold]
fn log(function: &str, failure: Failure) -> Option<()> {
    let (callback, data) = LISTENER.get()?;
    let last = format!(
        "Returning {} ({}) from {function}",
        failure.status,
        failure.name.to_string_lossy()
    );
    for line in failure.explanation.into_iter().chain([last.as_str()]) {
        // SAFETY: it was registered as a log callback.
        unsafe { callback(*data as *mut c_void, 0, CString::new(line).ok()?.as_ptr(), line.len()) };
    }
    Some(())
}

/// Writes a result through the caller's pointer.
///
/// # Safety
/// The pointer must be null or valid.
#[inline]
pub unsafe fn put<T>(pointer: *mut T, value: T) -> Result {
    // SAFETY: as the caller promises.
    (!pointer.is_null()).then(|| unsafe { pointer.write(value) }).ok_or(INVALID_VALUE)
}

exports! {
    fn cuGetErrorName(status: u32, name: *mut *const c_char) {
        let known = ALL.iter().find(|failure| failure.status == status).map(|failure| failure.name);
        put(name, known.or((status == 0).then_some(c"CUDA_SUCCESS")).ok_or(INVALID_VALUE)?.as_ptr())
    }

    fn cuGetErrorString(status: u32, text: *mut *const c_char) {
        (cuGetErrorName(status, text) == 0).then_some(()).ok_or(INVALID_VALUE)
    }

    fn cuLogsRegisterCallback(callback: Option<Callback>, data: usize, _: *mut usize) {
        LISTENER.set((callback.ok_or(INVALID_VALUE)?, data)).map_err(|_| ILLEGAL_STATE)
    }
}
