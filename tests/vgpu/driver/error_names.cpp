#include "tests/vgpu/error.h"

namespace {

struct ErrorText {
  CUresult code;
  const char* name;
  const char* description;
};

#define ACTUON_ERROR(code, description) \
  { code, #code, description }

constexpr ErrorText kErrors[] = {
    ACTUON_ERROR(CUDA_SUCCESS, "no error"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_VALUE, "an argument is not valid"),
    ACTUON_ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ACTUON_ERROR(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    ACTUON_ERROR(CUDA_ERROR_DEINITIALIZED, "the driver is shutting down"),
    ACTUON_ERROR(CUDA_ERROR_STUB_LIBRARY, "the driver is a stub"),
    ACTUON_ERROR(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is unavailable"),
    ACTUON_ERROR(CUDA_ERROR_NO_DEVICE, "there is no device"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_DEVICE, "there is no such device"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_IMAGE, "the module image is not valid"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_CONTEXT, "the context is not valid"),
    ACTUON_ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "the module has no code for this device"),
    ACTUON_ERROR(CUDA_ERROR_ECC_UNCORRECTABLE, "a memory error could not be corrected"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_PTX, "the PTX was refused"),
    ACTUON_ERROR(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is too new"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_HANDLE, "a handle is not valid"),
    ACTUON_ERROR(CUDA_ERROR_ILLEGAL_STATE, "the object is in the wrong state"),
    ACTUON_ERROR(CUDA_ERROR_NOT_FOUND, "the name was not found"),
    ACTUON_ERROR(CUDA_ERROR_NOT_READY, "the work has not finished"),
    ACTUON_ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel used an illegal address"),
    ACTUON_ERROR(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too many resources"),
    ACTUON_ERROR(CUDA_ERROR_LAUNCH_TIMEOUT, "the launch took too long"),
    ACTUON_ERROR(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    ACTUON_ERROR(CUDA_ERROR_ASSERT, "a kernel's assertion failed"),
    ACTUON_ERROR(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is already registered"),
    ACTUON_ERROR(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
    ACTUON_ERROR(CUDA_ERROR_HARDWARE_STACK_ERROR, "a kernel's stack is damaged"),
    ACTUON_ERROR(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a kernel ran an illegal instruction"),
    ACTUON_ERROR(CUDA_ERROR_MISALIGNED_ADDRESS, "a kernel used a misaligned address"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_ADDRESS_SPACE, "a kernel used the wrong address space"),
    ACTUON_ERROR(CUDA_ERROR_INVALID_PC, "a kernel jumped out of its code"),
    ACTUON_ERROR(CUDA_ERROR_LAUNCH_FAILED, "the launch failed"),
    ACTUON_ERROR(CUDA_ERROR_NOT_PERMITTED, "the operation is not permitted"),
    ACTUON_ERROR(CUDA_ERROR_NOT_SUPPORTED, "the operation is not supported"),
    ACTUON_ERROR(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver's parts do not match"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the call is illegal during capture"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled the capture"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures would merge"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a dependency would cross the capture"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream was used in capture"),
    ACTUON_ERROR(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture"),
    ACTUON_ERROR(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread"),
    ACTUON_ERROR(CUDA_ERROR_UNKNOWN, "an unknown error"),
};

CUresult look_up(CUresult code, const char* ErrorText::*field, const char** text) {
  for (const ErrorText& error : kErrors) {
    if (error.code == code) {
      *text = error.*field;
      return CUDA_SUCCESS;
    }
  }
  *text = nullptr;
  return CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult code, const char** name) {
  return look_up(code, &ErrorText::name, name);
}

CUresult cuGetErrorString(CUresult code, const char** description) {
  return look_up(code, &ErrorText::description, description);
}

}  // extern "C"
