#include <sys/stat.h>
#include <unistd.h>

#include "server/cli/commands.h"
#include "server/shell/remote_session.h"
#include "server/shell/shell.h"

namespace penstock::server {

int Sql(const SqlCommand& command) {
  ScriptArgument script = command.script;
  struct stat input = {};
  // A redirected file is a script, which deserves to be checked whole.
  if (!script.text && !script.file && ::fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode))
    script.file = "-";
  try {
    if (!script.text && !script.file) return Shell(command);
    return RemoteSession(command, "").Execute(ReadScript(script)) ? kExitDone : kExitFailed;
  } catch (const OutputClosed&) {
    return kExitDone;
  }
}

}  // namespace penstock::server
