# An output that is smaller than its input: `h` is cut in step with `rows`.
params: {factor: 4}
sizes: {rows: h // factor, columns: w // factor}
inputs:
  volume: {file: sample.h5, dims: [frame, h, w]}
outputs:
  binned: {file: binning.h5, dims: [frame, rows, columns], dtype: float32}
steps:
  - kernel: bin2d<$factor>
    source: bin2d.cu
    args: [binned, volume, frame, rows, columns, h, w]
    threads: [columns, rows, frame]
    split: [frame, rows]
    follow: {h: rows * factor}
