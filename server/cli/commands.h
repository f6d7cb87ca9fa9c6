#pragma once

#include <string>

#include "server/process/command_line.h"

// The commands of `penstock`. Each returns the exit status.
namespace penstock::server {

int Run(const RunCommand& command);
int Sql(const SqlCommand& command);
int Keygen(const KeygenCommand& command);

// Throws Error if the file cannot be read, or is longer than a script may be.
std::string ReadScript(const ScriptArgument& script);

}  // namespace penstock::server
