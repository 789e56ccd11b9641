// The CUDA driver's entry points, bound at run time.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include "platform/status.h"

// Member, exported symbol, and the type of exactly that version. cuda.h maps plain names to the
// newest versions, which older drivers lack; all of these are in CUDA 12.2.
#define ACTUON_DRIVER_ENTRIES(X)                                                                   \
  X(init, "cuInit", PFN_cuInit_v2000)                                                              \
  X(get_version, "cuDriverGetVersion", PFN_cuDriverGetVersion_v2020)                               \
  X(count_devices, "cuDeviceGetCount", PFN_cuDeviceGetCount_v2000)                                 \
  X(get_device, "cuDeviceGet", PFN_cuDeviceGet_v2000)                                              \
  X(get_device_name, "cuDeviceGetName", PFN_cuDeviceGetName_v2000)                                 \
  X(get_device_attribute, "cuDeviceGetAttribute", PFN_cuDeviceGetAttribute_v2000)                  \
  X(retain_primary_context, "cuDevicePrimaryCtxRetain", PFN_cuDevicePrimaryCtxRetain_v7000)        \
  X(release_primary_context, "cuDevicePrimaryCtxRelease_v2", PFN_cuDevicePrimaryCtxRelease_v11000) \
  X(push_context, "cuCtxPushCurrent_v2", PFN_cuCtxPushCurrent_v4000)                               \
  X(pop_context, "cuCtxPopCurrent_v2", PFN_cuCtxPopCurrent_v4000)                                  \
  X(get_context_device, "cuCtxGetDevice", PFN_cuCtxGetDevice_v2000)                                \
  X(load_module, "cuModuleLoadData", PFN_cuModuleLoadData_v2000)                                   \
  X(unload_module, "cuModuleUnload", PFN_cuModuleUnload_v2000)                                     \
  X(get_function, "cuModuleGetFunction", PFN_cuModuleGetFunction_v2000)                            \
  X(get_function_attribute, "cuFuncGetAttribute", PFN_cuFuncGetAttribute_v2020)                    \
  X(set_function_attribute, "cuFuncSetAttribute", PFN_cuFuncSetAttribute_v9000)                    \
  X(get_memory_info, "cuMemGetInfo_v2", PFN_cuMemGetInfo_v3020)                                    \
  X(allocate, "cuMemAlloc_v2", PFN_cuMemAlloc_v3020)                                               \
  X(free, "cuMemFree_v2", PFN_cuMemFree_v3020)                                                     \
  X(allocate_pinned, "cuMemHostAlloc", PFN_cuMemHostAlloc_v2020)                                   \
  X(free_pinned, "cuMemFreeHost", PFN_cuMemFreeHost_v2000)                                         \
  X(get_pointer_attributes, "cuPointerGetAttributes", PFN_cuPointerGetAttributes_v7000)            \
  X(copy_to_device, "cuMemcpyHtoDAsync_v2", PFN_cuMemcpyHtoDAsync_v3020)                           \
  X(copy_to_host, "cuMemcpyDtoHAsync_v2", PFN_cuMemcpyDtoHAsync_v3020)                             \
  X(copy_rows, "cuMemcpy3DAsync_v2", PFN_cuMemcpy3DAsync_v3020)                                    \
  X(fill, "cuMemsetD8Async", PFN_cuMemsetD8Async_v3020)                                            \
  X(get_priority_range, "cuCtxGetStreamPriorityRange", PFN_cuCtxGetStreamPriorityRange_v5050)      \
  X(create_stream, "cuStreamCreate", PFN_cuStreamCreate_v2000)                                     \
  X(create_urgent_stream, "cuStreamCreateWithPriority", PFN_cuStreamCreateWithPriority_v5050)      \
  X(destroy_stream, "cuStreamDestroy_v2", PFN_cuStreamDestroy_v4000)                               \
  X(get_stream_context, "cuStreamGetCtx", PFN_cuStreamGetCtx_v9020)                                \
  X(make_stream_wait, "cuStreamWaitEvent", PFN_cuStreamWaitEvent_v3020)                            \
  X(begin_capture, "cuStreamBeginCapture_v2", PFN_cuStreamBeginCapture_v10010)                     \
  X(end_capture, "cuStreamEndCapture", PFN_cuStreamEndCapture_v10000)                              \
  X(create_event, "cuEventCreate", PFN_cuEventCreate_v2000)                                        \
  X(destroy_event, "cuEventDestroy_v2", PFN_cuEventDestroy_v4000)                                  \
  X(record_event, "cuEventRecord", PFN_cuEventRecord_v2000)                                        \
  X(query_event, "cuEventQuery", PFN_cuEventQuery_v2000)                                           \
  X(time_events, "cuEventElapsedTime", PFN_cuEventElapsedTime_v2000)                               \
  X(create_graph, "cuGraphCreate", PFN_cuGraphCreate_v10000)                                       \
  X(destroy_graph, "cuGraphDestroy", PFN_cuGraphDestroy_v10000)                                    \
  X(add_kernel_node, "cuGraphAddKernelNode_v2", PFN_cuGraphAddKernelNode_v12000)                   \
  X(add_copy_node, "cuGraphAddMemcpyNode", PFN_cuGraphAddMemcpyNode_v10000)                        \
  X(add_child_node, "cuGraphAddChildGraphNode", PFN_cuGraphAddChildGraphNode_v10000)               \
  X(add_event_node, "cuGraphAddEventRecordNode", PFN_cuGraphAddEventRecordNode_v11010)             \
  X(add_edges, "cuGraphAddDependencies", PFN_cuGraphAddDependencies_v10000)                        \
  X(instantiate_graph, "cuGraphInstantiateWithFlags", PFN_cuGraphInstantiateWithFlags_v11040)      \
  X(destroy_executable, "cuGraphExecDestroy", PFN_cuGraphExecDestroy_v10000)                       \
  X(enable_node, "cuGraphNodeSetEnabled", PFN_cuGraphNodeSetEnabled_v11060)                        \
  X(upload_graph, "cuGraphUpload", PFN_cuGraphUpload_v11010)                                       \
  X(launch_graph, "cuGraphLaunch", PFN_cuGraphLaunch_v10000)

namespace actuon::cuda {

/// What an entry point needs in order to say why it failed.
struct EntryName {
  const char* symbol = "";
  PFN_cuGetErrorName_v6000 get_error_name = nullptr;

  /// A failure names the call and the error, and says so if the device is lost.
  Status status_of(CUresult result) const;
};

template <typename Function>
struct Entry;

template <typename... Parameters>
struct Entry<CUresult (*)(Parameters...)> : EntryName {
  /// For a caller that tells results apart, or that is releasing and can do nothing about one.
  CUresult (*unchecked)(Parameters...) = nullptr;

  Status operator()(Parameters... arguments) const { return status_of(unchecked(arguments...)); }
};

struct Driver {
  /// Loads and initialises the driver. It makes no context.
  Status open();

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a type.
#define ACTUON_DECLARE_ENTRY(member, symbol, Function) Entry<Function> member;
  ACTUON_DRIVER_ENTRIES(ACTUON_DECLARE_ENTRY)
#undef ACTUON_DECLARE_ENTRY

  /// They came with CUDA 12.3.
  bool has_programmatic_edges() const {
    return add_typed_edges.unchecked != nullptr;
  }
  /// Lets kernel `to` start once every block of kernel `from` has allowed it.
  Status add_programmatic_edge(CUgraph graph, CUgraphNode from, CUgraphNode to) const;

  int version = 0;  ///< 12060 for CUDA 12.6.
  /// cuGraphAddDependencies_v2, whose types CUDA 12.2's header lacks.
  Entry<CUresult (*)(CUgraph, const CUgraphNode*, const CUgraphNode*, const void*, std::size_t)>
      add_typed_edges;
  /// Only Hopper's kernels need it, so a driver for another GPU may lack it.
  Entry<PFN_cuTensorMapEncodeTiled_v12000> encode_tensor_map;
};

}  // namespace actuon::cuda
