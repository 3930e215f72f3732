/* on_cpu CALLS RESULTS [PARAMETERS...]
 *
 * main.c's `replay` on a thread pool, for other systems. The drivers for GPUs only have to compile. */
#include <assert.h>
#ifdef _WIN32
#include <windows.h> /* The headers must compile after its many macros. */
#endif
#include <vulkan/vulkan.h>

#include "m_on_cpu.h"
#include "m_on_cuda.h"
#include "m_on_vulkan.h"

static void begin_calls(halbuild_module *m) { (void)m; }
static void finish_calls(halbuild_module *m) { (void)m; }

#include "replay.h"

int main(int argc, char **argv) {
  halbuild_module *m;
  assert(argc > 2 && !m_open_cpu(&m, 3));
  replay(m, argv + 1);
  halbuild_close(m);
  return 0;
}
