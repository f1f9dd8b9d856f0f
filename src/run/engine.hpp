#pragma once

#include "run/outputs.hpp"
#include "run/pipeline.hpp"

namespace ferry {

/// Carries out a plan, stage by stage, and keeps track of where each array's current contents are.
/// All ranks use it together.
class Engine {
 public:
  Engine(const Prepared& prepared, const Plan& plan, const Functions& functions, const Session& session,
         Outputs& outputs);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// When it returns, every output's data has been written.
  void run();
  [[nodiscard]] const Tally& tally() const { return tally_; }

 private:
  void run(const std::vector<Stage>& stages);
  void run(const Loop& loop);
  [[nodiscard]] bool goes_on(const Loop& loop, Index round) const;
  /// `pipeline` is made if it is null, and kept for the next round.
  void run(const Pass& pass, std::unique_ptr<Pipeline>& pipeline, ResidentArrays* resident);
  void run_once(const Pass& pass, ResidentArrays* resident = nullptr);
  SourcePtr add_home(const Pass& pass, const Result& result, Home home, std::vector<Sink*>& sinks);
  void save(ArrayId id);

  const Model& model_;
  const Plan& plan_;
  const Functions& functions_;
  const Session& session_;
  const World& world_;
  Outputs& outputs_;
  fs::path scratch_;
  int scratch_files_ = 0;
  std::vector<SourcePtr> contents_;
  Progress progress_;
  Tally tally_;
};

}  // namespace ferry
