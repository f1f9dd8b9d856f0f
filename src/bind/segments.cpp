#include "bind/segments.hpp"

#include "io/source.hpp"

namespace ferry::detail {
namespace {

bool makes_dims(const std::vector<StepSpec>& specs) {
  return std::ranges::any_of(specs, [](const StepSpec& spec) {
    if (const auto* repeat = std::get_if<RepeatSpec>(&spec)) return makes_dims(repeat->steps);
    return std::holds_alternative<ComputeSpec>(spec) && has_into(std::get<ComputeSpec>(spec).value.root);
  });
}

Program& with_arrays(Program& program, const Job& job, const std::map<std::string, DatasetInfo>& stored) {
  return program = declare_job(job, stored);
}

std::set<ArrayId> arrays_used(const Program& program) {
  std::set<ArrayId> used;
  for (const Step& step : program.steps) {
    for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars})
      used.insert(arrays->begin(), arrays->end());
  }
  return used;
}

}  // namespace

SegmentBinder::SegmentBinder(Program& program, const Job& job, const std::map<std::string, DatasetInfo>& stored,
                             FormulaTarget target, TrialLength& trial, JobOutline outline)
    : program_(with_arrays(program, job, stored)),
      target_(std::move(target)),
      trial_(trial),
      outline_(std::move(outline)),
      statements_(program_, job, target_, trial, StatementBinder::AtSearch::kThrow),
      named_arrays_(program_.arrays.size()) {
  bodies_.push_back({.next = job.steps.begin(), .end = job.steps.end()});
  bind_segment();
}

void SegmentBinder::run_to_last(const SegmentRunner& runner) {
  while (end_ != End::kJob) {
    runner.run();
    bool goes_on = true;
    runner.together([&] { goes_on = advance(runner.contents); });
    if (goes_on) continue;
    if (runner.save) runner.save();
    const Body& body = bodies_.back();
    const Place& place = std::get<ComputeSpec>(body.repeat->steps.back()).target.place;
    runner.together([&] { throw unmet_until(place, body.count, static_cast<bool>(runner.save)); });
  }
}

void SegmentBinder::skip_to(const Shape& path, const ArrayContents& saved) {
  for (const Index number : path) {
    if (end_ == End::kJob || (end_ != End::kLoop && number != 0)) fail("the job has no such segment");
    clear_segment();
    if (end_ == End::kSearch) answer_search(saved);
    if (end_ == End::kLoop) enter_loop(number);
    if (end_ == End::kRound) leave_loop();
    bind_segment();
  }
}

bool SegmentBinder::advance(const ArrayContents& contents) {
  bool repeats = false;
  if (end_ == End::kRound && contents) {
    const Body& body = bodies_.back();
    const std::optional<ArrayId> condition = until();
    const bool is_met = condition && read_all(*contents(*condition)).data()[0] != std::byte{};
    repeats = !is_met && body.round + 1 < body.count;
    if (condition && !is_met && !repeats && !body.repeat->keeps_at_limit) return false;
  }
  clear_segment();
  if (end_ == End::kSearch) answer_search(contents);
  if (end_ == End::kLoop) enter_loop(0);
  if (end_ == End::kRound) repeats ? begin_round(bodies_.back().round + 1) : leave_loop();
  bind_segment();
  return true;
}

void SegmentBinder::clear_segment() {
  const Segment last = std::exchange(program_.segment, {.is_first = false});
  std::set<ArrayId> written = last.inherited;
  for (const Step& step : program_.steps) written.insert(step.writes.begin(), step.writes.end());
  // What a loop uses may come from the round before.
  const bool is_at_a_loop = end_ == End::kLoop || end_ == End::kRound;
  for (const ArrayId id : last.kept) {
    if ((is_at_a_loop || written.contains(id)) && program_.arrays[id].spec.role != Role::kInput)
      program_.segment.inherited.insert(id);
  }
  for (const Step& step : program_.steps) {
    if (step.as<Copy>() != nullptr) program_.arrays[*step.writes.begin()].is_recut = false;
  }
  program_.steps.clear();
  program_.statements.clear();
  program_.tile.clear();
}

void SegmentBinder::answer_search(const ArrayContents& contents) {
  LengthAnswer finding{.arrays = search_.arrays};
  if (!contents) finding.trial_length = trial_.within(search_.find.bound);
  program_.is_outline = !contents;
  for (const ArrayId id : contents ? search_.arrays : std::vector<ArrayId>{}) {
    const SourcePtr& source = finding.contents.emplace_back(read_by_binding_.contains(id) ? contents(id) : nullptr);
    const Array& array = program_.arrays[id];
    if (read_by_binding_.contains(id) &&
        (!source || source->info().shape != array.shape || source->info().type != array.type))
      fail("what gave '{}' its length is not there", program_.dims[search_.find.dim].name);
  }
  if (formulas_) formulas_->answer(std::move(finding));
  path_.push_back(0);
}

void SegmentBinder::enter_loop(Index round) {
  const RepeatSpec& repeat = std::get<RepeatSpec>(*bodies_.back().next++);
  if (bodies_.size() == 1) {
    for (const ArrayId counter : statements_.reserve_round_counters(repeat)) program_.segment.inherited.insert(counter);
  }
  bodies_.push_back(
      {.repeat = &repeat, .count = statements_.count_of(repeat), .place_in_path = path_.size(), .before = program_});
  if (round < 0 || round >= bodies_.back().count) fail("the loop has no such round");
  begin_round(round);
}

// The dims that the round before has found are made anew, and so are all arrays that have them.
void SegmentBinder::begin_round(Index round) {
  Body& body = bodies_.back();
  Segment segment = body.before.segment;
  const auto is_of_the_round = [&](DimId dim) {
    return dim >= body.before.dims.size() ||
           (program_.dims[dim].is_found && body.before.dims[dim].making == Dim::Making::kPending);
  };
  for (const ArrayId id : segment.inherited) {
    if (std::ranges::any_of(program_.arrays[id].dims, is_of_the_round)) segment.stale.insert(id);
  }
  program_ = body.before;
  program_.segment = std::move(segment);
  read_by_binding_.erase(read_by_binding_.lower_bound(program_.arrays.size()), read_by_binding_.end());
  body.round = round;
  body.next = body.repeat->steps.begin();
  body.end = body.repeat->steps.end();
  body.round_counter = statements_.begin_round(body.repeat->steps, program_.statements);
  path_.resize(body.place_in_path);
  path_.push_back(round);
}

void SegmentBinder::leave_loop() {
  bodies_.pop_back();
  if (bodies_.size() == 1) statements_.release_round_counters();
  path_.push_back(0);
}

std::optional<ArrayId> SegmentBinder::until() const { return statements_.until_of(*bodies_.back().repeat); }

void SegmentBinder::bind_segment() {
  end_ = bind_statements();
  Segment& segment = program_.segment;
  segment.is_last = end_ == End::kJob;
  if (end_ == End::kSearch) segment.find = search_.find;
  for (const Body& body : bodies_) {
    if (body.repeat != nullptr) segment.loops.push_back({body.count, statements_.until_of(*body.repeat).has_value()});
  }
  segment.kept = arrays_to_keep();
  bind_users_steps();
}

SegmentBinder::End SegmentBinder::bind_statements() {
  Body& body = bodies_.back();
  while (true) {
    if (formulas_) {
      if (!formulas_->translate()) {
        search_ = formulas_->lower_search();
        statements_.add(std::exchange(search_.steps, {}), program_.statements);
        read_by_binding_.merge(search_.read_by_binding);
        return End::kSearch;
      }
      statements_.add(formulas_->lower(), program_.statements);
      formulas_.reset();
    }
    if (body.next == body.end) return body.repeat == nullptr ? End::kJob : End::kRound;
    if (const auto* repeat = std::get_if<RepeatSpec>(&*body.next)) {
      if (!bind_plain_loop(*repeat)) return End::kLoop;
      ++body.next;
    } else if (const auto* kernel = std::get_if<std::size_t>(&*body.next)) {
      statements_.bind_kernel(*kernel, program_.statements);
      ++body.next;
    } else {
      formulas_.emplace(program_, statements_.take_run(body.next, body.end, body.repeat != nullptr, body.round_counter),
                        target_);
    }
  }
}

// Labels that the host can work out need no stage, so only binding the loop tells whether it has one.
bool SegmentBinder::bind_plain_loop(const RepeatSpec& repeat) {
  std::optional<Program> before = makes_dims(repeat.steps) ? std::optional(program_) : std::nullopt;
  try {
    statements_.bind_loop(repeat, true, program_.statements);
    return true;
  } catch (const LengthSearch&) {
    if (before) program_ = std::move(*before);
    return false;
  }
}

std::set<ArrayId> SegmentBinder::arrays_to_keep() const {
  std::set<ArrayId> kept = read_by_binding_;
  if (end_ == End::kJob) return kept;
  if (end_ == End::kSearch) kept.insert(search_.kept.begin(), search_.kept.end());
  if (const auto condition = end_ == End::kRound ? until() : std::nullopt) kept.insert(*condition);
  kept.merge(statements_.round_counters());
  // All steps of a loop are yet to come, until its last round has ended.
  const std::size_t next = bodies_.size() > 1   ? statements_.first_number(*std::next(bodies_.begin())->repeat)
                           : end_ == End::kLoop ? statements_.first_number(std::get<RepeatSpec>(*bodies_.back().next))
                                                : search_.number;
  for (ArrayId id = 0; id < named_arrays_; ++id) {
    const Array& array = program_.arrays[id];
    if (array.spec.role == Role::kOutput || statements_.is_named_from(array.name(), next)) kept.insert(id);
  }
  // An input that a plan has cut anew is not held for later segments, which may want other tiles.
  std::erase_if(kept, [&](ArrayId id) { return program_.arrays[id].spec.role == Role::kInput; });
  return kept;
}

// A kernel may take an array that only a formula of a later segment shapes, as it may in a job of one segment.
void SegmentBinder::shape_as_outlined(const ExprNode& root, const Place& place) {
  const Program& whole = *outline_.program;
  const auto make = [&](DimId dim) {
    if (program_.dims[dim].making != Dim::Making::kPending) return true;
    if (whole.dims[dim].is_found) return false;
    const std::string& name = (program_.dims[dim] = whole.dims[dim]).name;
    if (whole.coordinates.contains(name)) program_.coordinates[name] = whole.coordinates.at(name);
    if (whole.made_dims.contains(name)) program_.made_dims[name] = whole.made_dims.at(name);
    return true;
  };
  for_each_node(root, [&](const ExprNode& node) {
    if (node.type != ExprNode::Type::kName) return;
    if (const auto dim = program_.find_dim(node.text)) make(*dim);
    const auto id = program_.find_array(node.text);
    if (!id || program_.arrays[*id].is_shaped) return;
    const Array& outlined = whole.arrays[*id];
    for (const DimId dim : outlined.dims) {
      if (dim >= program_.dims.size() || !make(dim))
        refuse(place, "'{}' has the dim '{}', which no step has made by then", node.text, whole.dims[dim].name);
    }
    Array& array = program_.arrays[*id];
    array.is_shaped = true;
    array.type = outlined.type;
    array.packed_type = outlined.packed_type;
    array.record = outlined.record;
    array.dims = outlined.dims;
    for (const DimId dim : array.dims) array.shape.push_back(program_.dims[dim].size);
    settle_shapes(program_);
  });
}

void SegmentBinder::bind_users_steps() {
  if (end_ == End::kJob) bind_first_contents(program_);
  if (outline_.program == nullptr) return;
  std::vector<Callee> callees;
  for (const Step& step : program_.steps) {
    const KernelSpec* spec = step.spec();
    callees.push_back(spec == nullptr ? Callee{} : outline_.callees.at(spec->number));
    if (spec == nullptr) continue;
    for (const auto* exprs : {&spec->args.value, &spec->threads, &spec->grid, &spec->block}) {
      for (const Expr& expr : *exprs) shape_as_outlined(expr.root, expr.place);
    }
    if (spec->shared) shape_as_outlined(spec->shared->root, spec->shared->place);
    for (const auto& [symbol, name] : spec->constants)
      shape_as_outlined({.type = ExprNode::Type::kName, .text = name.value}, name.place);
  }
  bind_steps(program_, callees);

  for (const ArrayId id : arrays_used(program_)) {
    if (id >= named_arrays_) break;
    if (const std::optional<Expr> init = program_.arrays[id].spec.init) {
      shape_as_outlined(init->root, init->place);
      bind_init(program_, program_.arrays[id]);
    } else {
      // Whether an array starts as the identity of a reduction depends on its first writer in the whole job.
      program_.arrays[id].fill = outline_.program->arrays[id].fill;
    }
  }
  Entries<Expr> tile = outline_.tile;
  std::erase_if(tile, [&](const auto& entry) {
    const DimId dim = program_.dim_named(entry.first);
    return std::ranges::none_of(program_.steps, [&](const Step& step) { return step.split.contains(dim); });
  });
  bind_tile(program_, tile);
}

}  // namespace ferry::detail
