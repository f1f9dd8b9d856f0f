#pragma once

#include "bus/bus.hpp"
#include "io/card_source.hpp"

namespace ferry::detail {

/// A bus, as a CardSource sees it. It borrows its arguments.
class BusUploader final : public Uploader {
 public:
  BusUploader(Bus& bus, const ReadContext& context, Bus::Labeller label = {})
      : bus_(bus), context_(context), label_(std::move(label)) {}

  [[nodiscard]] Stream& stream() const override { return bus_.stream(); }
  [[nodiscard]] const ReadContext& context() const override { return context_; }
  void upload(const Source& source, const Box& box, std::byte* to, const Box& to_box) override {
    bus_.upload(source, box, to, to_box, context_, label_);
  }
  void finish() override { bus_.finish(); }

 private:
  Bus& bus_;
  const ReadContext& context_;
  Bus::Labeller label_;
};

}  // namespace ferry::detail
