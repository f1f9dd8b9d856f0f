"""The kernel cache gives what a fresh compile would."""

import shutil

JOB = """
    params: {extra: 0, flag: -DFLAG=0, out: out.h5}
    outputs: {z: {file: $out, dims: [], dtype: int32}}
    steps: {kernel: put, source: put.cu, args: z, grid: 1, block: 1, defines: {EXTRA: $extra}, flags: [$flag, -I, inc]}
"""


def write_kernel(ferry, inner=1):
    ferry.text("put.cu", '#include "outer.cuh"\n__global__ void put(int* z) { *z = INNER + EXTRA + FLAG; }')
    ferry.text("outer.cuh", "#  include <deep/inner.h>")
    ferry.text("inc/deep/inner.h", f"#define INNER {inner}")


def test_an_edited_header_a_define_and_a_flag_each_recompile(each):
    write_kernel(each)
    assert each.run(JOB)["z"] == 1
    write_kernel(each, inner=2)
    assert each.run(JOB)["z"] == 2
    assert each.run(JOB, "--set", "extra=10")["z"] == 12
    assert each.run(JOB, "--set", "flag=-DFLAG=100")["z"] == 102


def counting_compiler(ferry):
    script = ferry.text("cxx", f'#!/bin/sh\necho >> "{ferry.folder}/calls"\nexec {shutil.which("g++")} "$@"\n')
    script.chmod(0o755)
    return {"FERRY_CXX": str(script), "FERRY_CACHE_DIR": str(ferry.folder / "cache")}


def test_many_runs_at_once_compile_once_and_another_compiler_again(ferry):
    write_kernel(ferry)
    ferry.text("job.yaml", JOB)
    env = counting_compiler(ferry)
    runs = [ferry.start("run", "job.yaml", "--set", f"out={i}.h5", env=env, ranks=2 * (i == 0)) for i in range(6)]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 6
    assert [ferry.read(f"{i}.h5")["z"] for i in range(6)] == [1] * 6
    compile_and_link = 2
    assert len((ferry.folder / "calls").read_text()) == compile_and_link
    ferry.run(JOB, env=counting_compiler(ferry))
    assert len((ferry.folder / "calls").read_text()) == 2 * compile_and_link


def test_one_jobs_flags_suit_both_devices(each):
    write_kernel(each)
    assert each.run(JOB.replace("-I, inc", "-Iinc, --use_fast_math, -O2, -Xptxas, -O2, -funroll-loops"))["z"] == 1
