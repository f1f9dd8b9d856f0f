# Copies the frames that find-hits.yaml has marked, with their numbers. The other frames are not read.
params: {frames: frames.h5}
inputs:
  hit: {file: hits.h5}
  hit_frames: {file: $frames, dataset: [/entry/data/data, /entry/data/data_#], dims: [frame, h, w], slice: {frame: hit}}
  numbers: {file: hits.h5, dataset: /number, slice: {frame: hit}}
outputs:
  data: {file: kept.h5, like: hit_frames, init: hit_frames, compression: lz4, chunks: [1, h, w]}
  frame: {file: kept.h5, like: numbers, init: numbers}
