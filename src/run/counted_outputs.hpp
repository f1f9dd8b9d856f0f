#pragma once

#include <list>
#include <map>

#include "io/sink.hpp"
#include "program/program.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {

/// Stands in front of the outputs' own sinks, and counts what they are given as written.
class CountedOutputs {
 public:
  /// It must outlast the result.
  std::map<ArrayId, Sink*> around(const Program& program, std::map<ArrayId, Sink*> sinks) {
    for (auto& [id, sink] : sinks) sink = &counters_.emplace_back(*sink, size_of(program.arrays[id].stored_type()));
    return sinks;
  }

 private:
  class Counter final : public Sink {
   public:
    Counter(Sink& sink, std::size_t width) : sink_(sink), width_(width) {}

    void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
      sink_.write(tile, core, data, data_box);
      count_traffic(&Traffic::written, core.count() * width_);
    }

   private:
    Sink& sink_;
    std::size_t width_;
  };

  std::list<Counter> counters_;
};

}  // namespace ferry::detail
