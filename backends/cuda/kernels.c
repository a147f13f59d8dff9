/* The back end's own kernels. They are PTX, which any driver can load with no toolkit. */
#include <stdio.h>

#include "backends/cuda/device.h"
#include "backends/gpu/move.h"

#define OLDEST_HEAD ".version 6.0\n.target sm_60\n.address_size 64\n"
#define WAITING_HEAD ".version 7.8\n.target sm_90\n.address_size 64\n"

/* The parameters are struct gcb_move. */
static const char move[] =
    ".visible .entry gc_move(.param .u64 to, .param .u64 from, .param .u64 pattern,\n"
    "                        .param .u64 head, .param .u64 words, .param .u64 singles,\n"
    "                        .param .u64 last_row, .param .u64 height,\n"
    "                        .param .u64 to_row_pitch, .param .u64 to_slice_pitch,\n"
    "                        .param .u64 from_row_pitch, .param .u64 from_slice_pitch)\n"
    "{\n"
    "    .reg .pred %copying, %done, %in_tail;\n"
    "    .reg .u32 %block, %blocks, %thread, %threads, %shift;\n"
    "    .reg .u64 %to, %from, %pattern, %head, %words, %singles;\n"
    "    .reg .u64 %first, %stride, %i, %offset, %source, %target, %value;\n"
    "    .reg .u64 %row, %row_stride, %last_row, %height, %y, %z, %pitch;\n"
    "    ld.param.u64 %from, [from];\n"
    "    ld.param.u64 %last_row, [last_row];\n"
    "    ld.param.u64 %height, [height];\n"
    "    ld.param.u64 %pattern, [pattern];\n"
    "    ld.param.u64 %head, [head];\n"
    "    ld.param.u64 %words, [words];\n"
    "    ld.param.u64 %singles, [singles];\n"
    "    setp.ne.u64 %copying, %from, 0;\n"
    "    mov.u32 %block, %ctaid.x;\n"
    "    mov.u32 %blocks, %nctaid.x;\n"
    "    mov.u32 %thread, %tid.x;\n"
    "    mov.u32 %threads, %ntid.x;\n"
    "    cvt.u64.u32 %first, %thread;\n"
    "    mad.wide.u32 %first, %block, %threads, %first;\n"
    "    mul.wide.u32 %stride, %blocks, %threads;\n"
    "    mov.u32 %block, %ctaid.y;\n"
    "    mov.u32 %blocks, %nctaid.y;\n"
    "    mov.u32 %thread, %tid.y;\n"
    "    mov.u32 %threads, %ntid.y;\n"
    "    cvt.u64.u32 %row, %thread;\n"
    "    mad.wide.u32 %row, %block, %threads, %row;\n"
    "    mul.wide.u32 %row_stride, %blocks, %threads;\n"
    "    max.u64 %height, %height, 1;\n"
    "next_row:\n"
    "    setp.gt.u64 %done, %row, %last_row;\n"
    "    @%done ret;\n"
    "    div.u64 %z, %row, %height;\n"
    "    rem.u64 %y, %row, %height;\n"
    "    add.u64 %row, %row, %row_stride;\n"
    "    ld.param.u64 %to, [to];\n"
    "    ld.param.u64 %pitch, [to_row_pitch];\n"
    "    mad.lo.u64 %to, %y, %pitch, %to;\n"
    "    ld.param.u64 %pitch, [to_slice_pitch];\n"
    "    mad.lo.u64 %to, %z, %pitch, %to;\n"
    "    ld.param.u64 %from, [from];\n"
    "    ld.param.u64 %pitch, [from_row_pitch];\n"
    "    mad.lo.u64 %from, %y, %pitch, %from;\n"
    "    ld.param.u64 %pitch, [from_slice_pitch];\n"
    "    mad.lo.u64 %from, %z, %pitch, %from;\n"
    "    mov.u64 %value, %pattern;\n"
    "    mov.u64 %i, %first;\n"
    "next_word:\n"
    "    setp.ge.u64 %done, %i, %words;\n"
    "    @%done bra words_done;\n"
    "    mad.lo.u64 %offset, %i, 8, %head;\n"
    "    add.u64 %source, %from, %offset;\n"
    "    add.u64 %target, %to, %offset;\n"
    "    @%copying ld.global.u64 %value, [%source];\n"
    "    st.global.u64 [%target], %value;\n"
    "    add.u64 %i, %i, %stride;\n"
    "    bra next_word;\n"
    "words_done:\n"
    "    mov.u64 %i, %first;\n"
    "next_single:\n"
    "    setp.ge.u64 %done, %i, %singles;\n"
    "    @%done bra next_row;\n"
    "    setp.ge.u64 %in_tail, %i, %head;\n"
    "    mov.u64 %offset, %i;\n"
    "    @%in_tail mad.lo.u64 %offset, %words, 8, %i;\n"
    "    add.u64 %source, %from, %offset;\n"
    "    add.u64 %target, %to, %offset;\n"
    "    cvt.u32.u64 %shift, %target;\n"
    "    and.b32 %shift, %shift, 7;\n"
    "    shl.b32 %shift, %shift, 3;\n"
    "    shr.u64 %value, %pattern, %shift;\n"
    "    @%copying ld.global.u8 %value, [%source];\n"
    "    st.global.u8 [%target], %value;\n"
    "    add.u64 %i, %i, %stride;\n"
    "    bra next_single;\n"
    "}\n";

/* It counts in device memory, because reading the host's would take a microsecond. */
static const char signal_start[] =
    ".visible .entry gc_signal(.param .u64 tally, .param .u64 count)\n"
    "{\n"
    "    .reg .u32 %value;\n"
    "    .reg .u64 %tally, %count;\n"
    "    ld.param.u64 %tally, [tally];\n"
    "    ld.param.u64 %count, [count];\n"
    "    ld.global.u32 %value, [%tally];\n";
static const char signal_end[] = "    membar.sys;\n"
                                 "    add.u32 %value, %value, 1;\n"
                                 "    st.global.u32 [%tally], %value;\n"
                                 "    st.volatile.global.u32 [%count], %value;\n"
                                 "    ret;\n"
                                 "}\n";

const char *gcb_cuda_own_ptx(bool waits)
{
    static char text[sizeof move + sizeof signal_start + sizeof signal_end + 128];

    snprintf(text, sizeof text, "%s%s%s%s%s", waits ? WAITING_HEAD : OLDEST_HEAD, move,
             signal_start, waits ? "    griddepcontrol.wait;\n" : "", signal_end);
    return text;
}

struct gcb_kernel gcb_cuda_move_kernel = {.param_bytes = sizeof(struct gcb_move)};
struct gcb_kernel gcb_cuda_signal_kernel = {.param_bytes = 2 * sizeof(CUdeviceptr)};

int gcb_cuda_kernels_load(struct gcp_error *error)
{
    bool waits = gcb_cuda_device.info.properties.compute_major >= 9;
    CUmodule module;

    gcb_cuda_signal_kernel.waits = waits;
    if (GCB_CU(error, cuModuleLoadDataEx, &module, gcb_cuda_own_ptx(waits), 0, NULL, NULL) ||
        GCB_CU(error, cuModuleGetFunction, &gcb_cuda_move_kernel.function, module, "gc_move"))
        return error->code;
    return GCB_CU(error, cuModuleGetFunction, &gcb_cuda_signal_kernel.function, module,
                  "gc_signal");
}
