#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace penstock::server {

// A statement with all that gave it its meaning, so that it can be carried out again after a restart. A name
// may since have been dropped or reused, or have been temporary, so it holds on to what each stood for.
// Immutable.
struct Definition {
  static uint64_t NewId();

  uint64_t id = 0;
  std::string name;  // Of the table or view. Empty for the INSERTs of a statement.
  std::string statement;
  std::map<std::string, std::string> options;  // Of SET.
  std::vector<std::shared_ptr<const Definition>> uses;
  // Of a table: the options that stand for the files that were read to define it.
  std::map<std::string, std::optional<std::string>> settled;
};
using DefinitionPtr = std::shared_ptr<const Definition>;

// With all that it uses, each once.
std::string PackDefinition(const Definition& definition);
// Throws Error.
DefinitionPtr UnpackDefinition(const std::string& packed);

}  // namespace penstock::server
