// Taking inputs' auxiliary variables into an output file.
#pragma once

#include "input/input.hpp"
#include "resume/existing_output.hpp"
#include "run/auxiliary_names.hpp"

namespace ferry::detail {

class Carrier {
 public:
  Carrier(const Program& program, Inputs& inputs, OutputFile& file, AuxiliaryNames& names)
      : program_(program), inputs_(inputs), file_(file), names_(names) {}

  /// Adds what describes the file's dataset of that number. Gives its `coordinates`, `grid_mapping` and
  /// `cell_measures`.
  Attributes carry_for(std::size_t dataset);
  /// Adds the bounds and the formula's terms of a dim that inputs have, and names them in its coordinates.
  void carry_for(const std::string& dim);
  /// Those that some input has for `dim`, beside its `coordinates` and in their units, as float64. Those of a
  /// climatology have that as their `name`.
  std::optional<Auxiliary> bounds_along(const std::string& dim, const Coordinates& coordinates);

 private:
  /// From an input to an output.
  struct Route {
    std::string input;
    const Auxiliaries* from;
    const Array* array;
    const Strings* dims;  // The output's.
  };

  [[nodiscard]] std::vector<Route> routes_to(std::size_t dataset) const;
  [[nodiscard]] Direction direction_of(const Route& route, const std::string& dim) const;
  [[nodiscard]] bool follows(const Route& route, const std::string& dim) const;
  [[nodiscard]] bool fits(const Route& route, const Auxiliary& variable) const;
  [[nodiscard]] Auxiliary oriented(const Route& route, Auxiliary variable) const;
  [[nodiscard]] std::string origin_of(const Route& route, const Auxiliary& variable) const;
  bool is_readable(const std::string& input, const Auxiliary& variable);
  bool differ(const Route& a, const Auxiliary& first, const Route& b, const Auxiliary& second);

  Strings coordinates_for(const std::vector<Route>& routes);
  std::optional<Attribute> grid_mapping_for(const std::vector<Route>& routes);
  std::optional<std::string> carry(const Route& route, const std::string& key);
  std::optional<std::string> carry(const Route& route, const Auxiliary& stored, Auxiliary variable);
  Attributes references_of(const Route& route, const Auxiliary& owner, const Coordinates& written);

  const Program& program_;
  Inputs& inputs_;
  OutputFile& file_;
  AuxiliaryNames& names_;
  std::map<std::string, std::string> carried_;  // Names in the file, by origin.
};

}  // namespace ferry::detail
