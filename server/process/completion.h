#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Scripts that teach a shell to complete a program's arguments. Pure functions.
namespace penstock::server {

// What an argument takes.
struct ValueSyntax {
  // The words of kKeys end with '=', and a value follows.
  enum class Kind : uint8_t { kNone, kText, kFile, kFolder, kWords, kKeys };

  Kind kind = Kind::kNone;
  std::string words;  // With spaces between them.
};

struct FlagSyntax {
  std::string name;  // With its dashes.
  std::string description;
  ValueSyntax value;
};

// A program, or one of its commands. Only descriptions may hold characters that a shell treats specially.
struct CommandSyntax {
  std::string name;
  std::string description;
  std::vector<FlagSyntax> flags;
  ValueSyntax operand;
  std::vector<CommandSyntax> commands;
};

// One script serves all the `programs`, whether it is sourced or installed under the name of any of them.
std::string BashCompletion(const std::vector<CommandSyntax>& programs);
std::string ZshCompletion(const std::vector<CommandSyntax>& programs);
std::string FishCompletion(const std::vector<CommandSyntax>& programs);

}  // namespace penstock::server
