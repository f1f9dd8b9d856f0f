#pragma once

#include <list>
#include <map>
#include <memory>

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
    Counter(Sink& sink, std::size_t width) : sink_(sink), width_(width) {
      if (const std::optional<Packer> packer = sink.packer()) packed_ = std::make_unique<Counter>(*packer->next, width);
    }

    void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override {
      sink_.write(tile, core, data, data_box);
      count_traffic(&Traffic::written, core.count() * width_);
    }
    [[nodiscard]] Shape chunk() const override { return sink_.chunk(); }
    [[nodiscard]] std::optional<Packer> packer() const override {
      std::optional<Packer> packer = sink_.packer();
      if (packer) packer->next = packed_.get();
      return packer;
    }

   private:
    Sink& sink_;
    std::size_t width_;
    std::unique_ptr<Counter> packed_;  // For what a GPU has packed.
  };

  std::list<Counter> counters_;
};

}  // namespace ferry::detail
