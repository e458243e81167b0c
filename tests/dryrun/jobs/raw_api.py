"""Calls the stand-in as a C program would."""

import ctypes
import os
import resource
import signal
import threading
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p, create_string_buffer

from scenarios import main, scenario

MIB = 1 << 20
cuda = ctypes.CDLL(None)
cuda.cudaGetErrorString.restype = c_char_p


def allocate(size, call="cudaMalloc"):
    pointer = c_void_p()
    return getattr(cuda, call)(byref(pointer), c_size_t(size), None), pointer


def used():
    free, total = c_size_t(), c_size_t()
    cuda.cudaMemGetInfo(byref(free), byref(total))
    return total.value - free.value


def at(pointer, offset):
    return c_void_p(pointer.value + offset)


def copy(to, source, size):
    assert cuda.cudaMemcpy(to, source, c_size_t(size), 4) == 0


def read(pointer, size):
    buffer = create_string_buffer(b"?" * size, size)
    copy(buffer, pointer, size)
    return buffer.raw.replace(b"\0", b".").decode()


def memory_type(pointer):
    attributes = (c_int * 32)()
    cuda.cudaPointerGetAttributes(attributes, pointer)
    return ["unregistered", "host", "device", "managed"][attributes[0]]


@scenario
def devices():
    count = c_int()
    status = cuda.cudaGetDeviceCount(byref(count))
    uuids = []
    for device in range(count.value):
        uuid = create_string_buffer(16)
        cuda.cuDeviceGetUuid_v2(uuid, device)
        uuids.append(uuid.raw.hex())
    return {"status": status, "uuids": uuids}


@scenario
def cards():
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    count, card, uuid = c_int(), c_void_p(), create_string_buffer(96)
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetCount_v2(byref(count))
    uuids = []
    for index in range(count.value):
        nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(card))
        nvml.nvmlDeviceGetUUID(card, uuid, len(uuid))
        uuids.append(uuid.value.decode())
    return uuids


@scenario
def capacity():
    whole, pointer = allocate(256 * MIB)
    one_more, _ = allocate(1)
    errors = [cuda.cudaGetLastError(), cuda.cudaGetLastError()]
    cuda.cudaSetDevice(1)
    other_device, other = allocate(256 * MIB)
    cuda.cudaSetDevice(0)
    frees = [cuda.cudaFree(each) for each in (at(pointer, 512), pointer, pointer, other)]
    return {
        "statuses": [whole, one_more, other_device, allocate(2**64 - 1)[0]],
        "errors": errors,
        "message": cuda.cudaGetErrorString(one_more).decode(),
        "frees": frees,
        "used": used(),
    }


@scenario
def thread_state():
    def peek():
        device = c_int()
        cuda.cudaGetDevice(byref(device))
        seen.append([device.value, cuda.cudaGetLastError()])

    seen = []
    cuda.cudaSetDevice(1)
    cuda.cudaSetDevice(99)
    thread = threading.Thread(target=peek)
    thread.start()
    thread.join()
    peek()
    cuda.cudaSetDevice(0)
    return seen


@scenario
def pool():
    _, pointer = allocate(40 * MIB, "cudaMallocAsync")
    history = [used()]
    cuda.cudaFreeAsync(pointer, None)
    history.append(used())
    status, whole = allocate(256 * MIB)
    cuda.cudaFree(whole)
    cuda.cudaFreeAsync(allocate(MIB, "cudaMallocAsync")[1], None)
    cuda.cudaDeviceSynchronize()
    return {"history": [*history, used()], "reclaimed": status == 0}


@scenario
def virtual_memory():
    def driver(name, *arguments):
        function = c_void_p()
        cuda.cudaGetDriverEntryPointByVersion(name.encode(), byref(function), 12000, 0, None)
        status = ctypes.CFUNCTYPE(c_int)(function.value)(*arguments)
        history.append([name, status, used() // MIB])

    history = []
    start, handle, size, span = c_uint64(), c_uint64(), c_size_t(20 * MIB), c_size_t(1 << 36)
    pinned_on_device_0 = (c_int * 8)(1, 0, 1, 0)
    driver("cuMemAddressReserve", byref(start), span, None, None, None)
    driver("cuMemCreate", byref(handle), size, pinned_on_device_0, None)
    driver("cuMemMap", start, size, None, handle, None)
    driver("cuMemMap", start, size, None, handle, None)
    driver("cuMemRelease", handle)
    driver("cuMemUnmap", start, size)
    driver("cuMemCreate", byref(handle), c_size_t(258 * MIB), pinned_on_device_0, None)
    driver("cuMemAddressFree", start, span)
    return history


@scenario
def host_memory():
    _, pinned = allocate(MIB, "cudaMallocHost")
    _, managed = allocate(1024 * MIB, "cudaMallocManaged")
    ctypes.memmove(managed, b"managed", 7)
    copy(pinned, managed, 7)
    own = create_string_buffer(8192)
    inner = c_void_p(ctypes.addressof(own) + 100)
    registers = [cuda.cudaHostRegister(each, c_size_t(4096), 0) for each in (own, inner)]
    return {
        "copied": ctypes.string_at(pinned, 7).decode(),
        "types": [memory_type(each) for each in (at(pinned, 5), managed, inner, b"plain")],
        "registers": registers,
        "unregisters": [cuda.cudaHostUnregister(own), cuda.cudaHostUnregister(own)],
        "frees": [cuda.cudaFree(pinned), cuda.cudaFreeHost(pinned), cuda.cudaFree(managed)],
    }


@scenario
def known_values():
    _, first = allocate(64)
    _, second = allocate(64)
    copy(first, b"abcdefgh", 8)
    copy(at(first, 2), b"XY", 2)
    cuda.cudaMemset(at(first, 7), ord("z"), c_size_t(3))
    copy(second, at(first, 1), 9)
    return [read(first, 10), read(at(second, 1), 4)]


@scenario
def unknown_values():
    _, pointer = allocate(2 * MIB)
    copy(at(pointer, 2), b"ab", 2)
    partly = read(pointer, 6)
    cuda.cudaLaunchKernel(None)
    return [partly, read(pointer, 6), sorted(set(read(pointer, 2 * MIB)))]


@scenario
def growth_in_big_copies():
    size = 4096 * MIB
    _, device = allocate(8 * size)
    _, pinned = allocate(size, "cudaHostAlloc")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    cuda.cudaMemset(device, 1, c_size_t(8 * size))
    copy(device, pinned, size)
    copy(pinned, device, size)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024


@scenario
def forks():
    """Forks while another thread is in and out of the stand-in's locks."""

    def churn():
        while not stop.is_set():
            cuda.cudaFree(allocate(4096)[1])

    stop = threading.Event()
    thread = threading.Thread(target=churn)
    thread.start()
    statuses = []
    while len(statuses) < 50 and not any(statuses):
        child = os.fork()
        if child == 0:
            signal.alarm(30)
            os._exit(allocate(4096)[0])
        statuses.append(os.waitpid(child, 0)[1])
    stop.set()
    thread.join()
    return statuses


@scenario
def refusals():
    calls = "cudaMalloc3D cuArrayCreate_v2 cublasSsyrk_v2 cusparseSpGEMM_copy ncclCommShrink"
    statuses = {call: getattr(cuda, call)() for call in [*calls.split(), "cublasSsyrk_v2"]}
    return {"statuses": statuses, "last_error": cuda.cudaGetLastError()}


if __name__ == "__main__":
    main()
