// The errors that the simulation gives or that a kernel may fail with. The driver and the runtime number them alike.
// X(CUDA_ERROR_ name, cudaError name, text)
#pragma once

#define SIM_ERRORS(X)                                                                                   \
    X(INVALID_VALUE, InvalidValue, "invalid argument")                                                  \
    X(OUT_OF_MEMORY, MemoryAllocation, "out of memory")                                                 \
    X(NOT_INITIALIZED, InitializationError, "initialization error")                                     \
    X(NO_DEVICE, NoDevice, "no CUDA-capable device is detected")                                        \
    X(INVALID_DEVICE, InvalidDevice, "invalid device ordinal")                                          \
    X(INVALID_CONTEXT, DeviceUninitialized, "invalid device context")                                   \
    X(ALREADY_MAPPED, AlreadyMapped, "the resource is already mapped")                                  \
    X(NOT_MAPPED, NotMapped, "the resource is not mapped")                                              \
    X(PEER_ACCESS_UNSUPPORTED, PeerAccessUnsupported, "these devices cannot be peers")                  \
    X(FILE_NOT_FOUND, FileNotFound, "file not found")                                                   \
    X(INVALID_HANDLE, InvalidResourceHandle, "invalid resource handle")                                 \
    X(ILLEGAL_STATE, IllegalState, "the call is not valid in this state")                               \
    X(NOT_FOUND, SymbolNotFound, "named symbol not found")                                              \
    X(NOT_READY, NotReady, "device not ready")                                                          \
    X(ILLEGAL_ADDRESS, IllegalAddress, "a kernel used an illegal address")                              \
    X(LAUNCH_TIMEOUT, LaunchTimeout, "the wait timed out")                                              \
    X(PEER_ACCESS_ALREADY_ENABLED, PeerAccessAlreadyEnabled, "peer access is already enabled")          \
    X(PEER_ACCESS_NOT_ENABLED, PeerAccessNotEnabled, "peer access is not enabled")                      \
    X(CONTEXT_IS_DESTROYED, ContextIsDestroyed, "context is destroyed")                                 \
    X(ASSERT, Assert, "an assertion failed in a kernel")                                                \
    X(HOST_MEMORY_ALREADY_REGISTERED, HostMemoryAlreadyRegistered, "the memory is already registered")  \
    X(HOST_MEMORY_NOT_REGISTERED, HostMemoryNotRegistered, "the memory is not registered")              \
    X(LAUNCH_FAILED, LaunchFailure, "unspecified launch failure")                                       \
    X(NOT_PERMITTED, NotPermitted, "operation not permitted")                                           \
    X(NOT_SUPPORTED, NotSupported, "operation not supported")                                           \
    X(STREAM_CAPTURE_UNSUPPORTED, StreamCaptureUnsupported, "the call is not allowed during a capture") \
    X(STREAM_CAPTURE_INVALIDATED, StreamCaptureInvalidated, "an earlier error spoiled the capture")     \
    X(STREAM_CAPTURE_MERGE, StreamCaptureMerge, "the call would merge two captures")                    \
    X(STREAM_CAPTURE_UNMATCHED, StreamCaptureUnmatched, "the capture began in another stream")          \
    X(STREAM_CAPTURE_UNJOINED, StreamCaptureUnjoined, "the capture has work that was not joined")       \
    X(STREAM_CAPTURE_ISOLATION, StreamCaptureIsolation, "a capture cannot depend on work outside it")   \
    X(STREAM_CAPTURE_IMPLICIT, StreamCaptureImplicit, "the legacy stream would depend on a capture")    \
    X(CAPTURED_EVENT, CapturedEvent, "the event was recorded in a capture")                             \
    X(STREAM_CAPTURE_WRONG_THREAD, StreamCaptureWrongThread, "the capture began on another thread")     \
    X(GRAPH_EXEC_UPDATE_FAILURE, GraphExecUpdateFailure, "the graph differs too much for an update")    \
    X(UNKNOWN, Unknown, "unknown error")
