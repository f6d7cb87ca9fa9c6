#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "engine/base/descriptor.h"
#include "ingress/protocol/curve_keys.h"
#include "server/cli/commands.h"

namespace penstock::server {

int Keygen(const KeygenCommand& command) {
  const std::string line = protocol::NewSecretKey() + '\n';
  const Descriptor file(
      ::open(command.file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file ? ::write(file.get(), line.data(), line.size()) < 0 : errno != EEXIST) {
    const int code = errno;
    throw SystemError("cannot write " + command.file, code);
  }
  fmt::print("{}\n", protocol::PublicKeyOf(ReadSecretKeyFile(command.file)).value());
  return kExitDone;
}

}  // namespace penstock::server
