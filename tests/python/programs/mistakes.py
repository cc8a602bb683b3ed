"""./mistakes.py CASE makes one mistake. "# AT mark" names the lines that the tests look for."""

import contextlib
import ctypes
import functools
import gc
import multiprocessing
import os
import sys
import threading
import time

from driver import context, cuda, dead_event

sys.path.append(os.path.join(os.path.dirname(__file__), "site-packages"))
import framework


def life_of_a_handle():
    event = ctypes.c_void_p()

    class Größe:
        def __init__(self):
            cuda.cuEventCreate(ctypes.byref(event), 0)  # AT created

    def closer():
        yield cuda.cuEventDestroy_v2(event)  # AT destroyed

    def größe():
        cuda.cuCtxSetCurrent(context)
        next(closer())  # AT closed

    Größe()  # AT constructed
    thread = threading.Thread(target=größe)
    thread.start()
    thread.join()
    cuda.cuEventRecord(event, None)  # AT used


def through_a_framework():
    event = ctypes.c_void_p()
    framework.create(event, 20)  # AT framework_creates
    framework.destroy(event)  # AT framework_destroys
    cuda.cuEventRecord(event, None)


def two_mistakes():
    for _ in range(3):
        cuda.cuEventRecord(dead_event(), None)  # AT first
        cuda.cuEventRecord(dead_event(), None)  # AT second


def inside_a_library():
    """Each of the events is made in the same way twice, so that the layer knows its stack the second time."""
    library, generator = ctypes.CDLL("libcurand.so"), ctypes.c_void_p()
    library.curandCreateGenerator(ctypes.byref(generator), 0)
    first, second, nested = ((ctypes.c_void_p * 3)() for _ in range(3))
    own = [ctypes.c_void_p() for _ in range(3)]

    @ctypes.CFUNCTYPE(None)
    def callback():
        library.create_unseen(ctypes.byref(own[2]))  # AT callback_unseen
        cuda.cuEventCreate(ctypes.byref(own[0]), 0)  # AT callback_first
        cuda.cuEventCreate(ctypes.byref(own[1]), 0)  # AT callback_second
        library.curandGenerate(generator, nested, None)  # AT callback_nested

    for _ in range(2):
        library.curandGenerate(generator, first, None)  # AT library_first
        library.curandGenerate(generator, second, callback)  # AT library_second
    for number, event in enumerate([*first, *second, *(event.value for event in own), *nested]):
        cuda.cuEventDestroy_v2(ctypes.c_void_p(event))
        exec("\n" * number + "cuda.cuEventRecord(event, None)", {"cuda": cuda, "event": ctypes.c_void_p(event)})


def code_at_a_reused_address():
    events = [ctypes.c_void_p() for _ in range(20)]
    addresses = set()
    for number, event in enumerate(events):
        code = compile("\n" * number + "cuda.cuEventCreate(place, 0)", f"cell{number}", "exec")
        addresses.add(id(code))
        exec(code, {"cuda": cuda, "place": ctypes.byref(event)})
        del code
        gc.collect()
    print(len(addresses))
    cuda.cuEventDestroy_v2(events[-1])
    cuda.cuEventRecord(events[-1], None)


def backward(on_engine_thread=True):
    torch = ctypes.CDLL("libtorch_python.so")
    torch.run_backward.restype = ctypes.c_bool
    event = ctypes.c_void_p()
    cuda.cuEventCreate(ctypes.byref(event), 0)
    assert torch.run_backward(context, event, on_engine_thread)
    assert torch.run_backward(context, dead_event(), on_engine_thread)  # AT backward


def beside_backward():
    backward(False)


def daemon_at_exit():
    def churn():
        cuda.cuCtxSetCurrent(context)
        while True:
            dead_event()

    for _ in range(4):
        threading.Thread(target=churn, daemon=True).start()
    time.sleep(0.02)


def at_shutdown():
    # By then the modules and the built-in names are gone.
    event = ctypes.c_void_p()
    create = functools.partial(cuda.cuEventCreate, ctypes.byref(event), 0)
    destroy, record = cuda.cuEventDestroy_v2, cuda.cuEventRecord

    class Resource:
        def __del__(self):
            create()
            destroy(event)
            record(event, None)

    sys.kept_until_shutdown = Resource()


def in_subinterpreter():
    import _testcapi

    source = """
import ctypes
cuda, event = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuEventCreate(ctypes.byref(event), 0), cuda.cuEventDestroy_v2(event), cuda.cuEventRecord(event, None)"""
    _testcapi.run_in_subinterp(source)  # AT subinterpreter


def destructors():
    """Native destructors call CUDA while the interpreter is leaving frames, generators and threads."""
    event = ctypes.c_void_p()

    class Resource:
        __del__ = staticmethod(functools.partial(ctypes.PyDLL("libcuda.so.1").cuEventCreate, ctypes.byref(event), 0))

    source = """
def returns(held): pass
def raises(held): raise KeyError
def yields(held): yield
async def waits(held): pass
def deep(held, depth): return deep(Resource(), depth - 1) if depth else None
returns(Resource()), next(yields(Resource())), list(yields(Resource())), deep(None, 300), waits(Resource()).close()
try: raises(Resource())
except KeyError: pass
"""
    local = threading.local()

    def work():
        cuda.cuCtxSetCurrent(context)
        local.held = Resource()
        for number in range(5):
            exec(compile(source, f"cell{number}", "exec"), {"Resource": Resource})

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    sys.kept_until_shutdown = Resource()


def augment(_):
    framework.current_device()  # AT worker


def augment_or_do_without(sample):
    with contextlib.suppress(RuntimeError):
        augment(sample)


def pool(work=augment):
    with multiprocessing.get_context("fork").Pool(1) as workers:  # AT forked
        workers.map(work, [0])


def pool_that_does_without():
    pool(augment_or_do_without)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
