"""Misuses the CUDA driver: `driver_misuse.py LIBRARY NAME [CACHE_ENTRY]`. It prints what the function NAME gives."""

import ctypes
import re
import struct
import sys
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

NULL = c_void_p()
UINT16, C2C, C2R = 2, 0x29, 0x2C


def call(name, *args):
    """Plain integers are passed in 64 bits, which serves for narrower parameters too."""
    function = getattr(driver, name + "_v2", None) or getattr(driver, name)
    return function(*(c_size_t(x) if isinstance(x, int) else x for x in args))


def made(name, *args):
    result = c_size_t()
    assert call(name, byref(result), *args) == 0, name
    return result.value


def enter(gpu=0):
    call("cuCtxPushCurrent", made("cuDevicePrimaryCtxRetain", gpu))


def memory(size=1024):
    return made("cuMemAlloc", size)


def stream():
    return made("cuStreamCreate", 1)


def filled(on, bits):
    address = memory()
    call("cuMemsetD32Async", address, bits, 256, on)
    return address


def kernel():
    image = Path(sys.argv[3], "binary").read_bytes()
    module = made("cuModuleLoadData", image)
    return module, made("cuModuleGetFunction", module, re.search(rb"\.text\.(store|\w+compute\w+)", image)[1])


def launch(function, on, *args, grid=(1, 1, 1), block=(1, 1, 1), shared=0):
    values = [c_size_t(x) for x in args]
    pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
    return call("cuLaunchKernel", function, *grid, *block, shared, on, pointers, NULL)


def store(offset=0, index=0, **shape):
    """Runs `store(int* z, int index)`."""
    on = stream()
    return launch(kernel()[1], on, memory() + offset, index, **shape) or call("cuStreamSynchronize", on)


def formula(value=1.0, offset=0):
    """Runs a formula's kernel on eight elements. Both of its arrays hold `value`."""
    on = stream()
    arrays = [filled(on, *struct.unpack("I", struct.pack("f", value))) + offset for _ in range(2)]
    function = kernel()[1]
    return launch(function, on, *arrays, 8, 8, block=(256, 1, 1)) or call("cuStreamSynchronize", on)


def copy_3d(source, width, pitch, on, to=0, array=0):
    def side(kind, address, array):
        return [0, 0, 0, 0, kind, 0, address, array, 0, pitch, 1]

    fields = [*side(2, source, 0), *side(3 if array else 2, to, array), width, 1, 1]
    return call("cuMemcpy3DAsync", struct.pack("25Q", *fields), on)


def integer_array():
    return made("cuArray3DCreate", struct.pack("3Q4I", 8, 0, 0, UINT16, 1, 0, 0))


def gemm(offset=0, stride=4):
    one, a, c = byref(c_float(1)), memory(), memory()
    handle = made("cublasCreate")
    call("cublasSgemmStridedBatched", handle, 0, 0, 2, 2, 2, one, a + offset, 2, 4, a, 2, 4, one, c, 2, stride, 2)


def fft_plan(kind, on=0, allocates=False):
    plan = made("cufftCreate")
    call("cufftSetAutoAllocation", plan, int(allocates))
    call("cufftMakePlanMany", plan, 1, byref(c_int(8)), NULL, 1, 8, NULL, 1, 8, kind, 1, byref(c_size_t()))
    call("cufftSetWorkArea", plan, memory())
    call("cufftSetStream", plan, on)
    return plan


def no_context():
    call("cuCtxPopCurrent", NULL)
    memory()


def unknown_attribute():
    call("cuDeviceGetAttribute", byref(c_int()), 13, 0)


def leak():
    memory()
    call("cuDevicePrimaryCtxRelease", 0)


def early_unload():
    module, function = kernel()
    launch(function, stream(), memory(), 0)
    call("cuModuleUnload", module)


def misaligned_argument():
    store(offset=2)


def misaligned_matrix():
    gemm(offset=2)


def overlapping_products():
    gemm(stride=3)


def transform_in_place():
    call("cufftExecC2C", fft_plan(C2C), data := memory(), data, 1)


def misaligned_transform():
    call("cufftExecC2C", fft_plan(C2C), memory() + 4, memory(), 1)


def lopsided_spectrum():
    on = stream()
    call("cufftExecC2R", fft_plan(C2R, on), filled(on, 0x3F800000), memory())
    call("cuStreamSynchronize", on)


def own_workspace():
    fft_plan(C2C, allocates=True)


def copy_beyond():
    call("cuMemcpyDtoDAsync", memory(2048), memory() + 1, 1024, stream())


def pageable_copy():
    call("cuMemcpyHtoDAsync", memory(), bytes(8), 8, stream())


def foreign_memory():
    address = memory()
    enter(1)
    call("cuMemsetD8Async", address, 0, 8, stream())


def free_inside():
    call("cuMemFree", memory() + 256)


def early_free():
    call("cuMemFree", filled(stream(), 0))


def overlapping_copy():
    call("cuMemcpyDtoDAsync", (address := memory()) + 8, address, 16, stream())


def long_pitch():
    copy_3d(memory(), 8, 2**31, stream(), to=memory())


def null_stream():
    filled(NULL, 0)


def foreign_stream():
    on = stream()
    enter(1)
    filled(on, 0)


def blocking_stream():
    made("cuStreamCreate", 0)


def unawaited_stream():
    filled(on := stream(), 0)
    call("cuStreamDestroy", on)


def early_array_destroy():
    assert copy_3d(memory(), 16, 16, stream(), array=(array := integer_array())) == 0
    call("cuArrayDestroy", array)


def integers_as_floats():
    made("cuTexObjectCreate", struct.pack("QQ", 0, integer_array()) + bytes(256), bytes(256), NULL)


def host_read():
    return ctypes.string_at(memory(), 1)


def late_copy():
    """The first byte of new memory, as the host has it before a wait and after."""
    on, host = stream(), made("cuMemHostAlloc", 8, 0)
    ctypes.memset(host, 0, 8)
    call("cuMemcpyDtoHAsync", host, memory(), 8, on)
    before = ctypes.string_at(host, 1)[0]
    call("cuStreamSynchronize", on)
    return before, ctypes.string_at(host, 1)[0]


def launches():
    shapes = [{}, {"grid": (1, 65536, 1)}, {"block": (1, 1, 65)}, {"block": (512, 1, 1)}, {"shared": 49153}]
    return [store(**shape) for shape in shapes]


def too_much_memory():
    return call("cuMemAlloc", byref(c_size_t()), 5 << 30)


def stray_store():
    return store(index=256), call("cuStreamCreate", byref(c_size_t()), 1)


def misaligned_formula():
    return formula(), formula(offset=4)


def cast_out_of_range():
    return formula(), formula(1e10)


if __name__ == "__main__":
    driver = ctypes.CDLL(sys.argv[1])
    call("cuInit", 0)
    enter()
    print(globals()[sys.argv[2]]())
