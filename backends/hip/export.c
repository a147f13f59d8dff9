/*
 * Slabs that outlive the worker, by the virtual memory API, which AMD calls a beta. Each slab has a
 * reservation of its own, since some versions give memory back only when its addresses are freed.
 * So nothing holds the range between slabs; it lies far from where the system puts mappings.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/hip/device.h"

#define ADDRESS_FACTOR 4 /* The range is this many times the device's memory. */
#define FIRST_TO_IMPORT_BY_VALUE GCB_HIP_VERSION(7, 1)
#define TRIAL_WORD 0x5a17c0de

/* hipMemAllocationProp as it is from ROCm 6. Earlier headers have its fields in another order. */
struct allocation {
    hipMemAllocationType type;
    hipMemAllocationHandleType handle_type;
    hipMemLocation location;
    uint64_t unused[2];
};

#if HIP_VERSION_MAJOR >= 6
_Static_assert(sizeof(struct allocation) == sizeof(hipMemAllocationProp) &&
                   offsetof(struct allocation, location) ==
                       offsetof(hipMemAllocationProp, location),
               "the layout is ROCm 6's");
#endif

static hipMemLocation this_device(void)
{
    return (hipMemLocation){.type = hipMemLocationTypeDevice, .id = gcb_hip_device.ordinal};
}

/* At any address, if it has none. */
static int reserve(struct gcb_slab *slab, struct gcp_error *error)
{
    void *given;

    if (GCB_HIP(error, hipMemAddressReserve, &given, slab->size, 0, slab->address, 0))
        return error->code;
    if (!slab->address)
        slab->address = given;
    if (given == slab->address)
        return 0;
    (void)gcb_hip.hipMemAddressFree(given, slab->size);
    return gcp_fail(error, GCP_ERR_DEVICE, "hipMemAddressReserve: the address %p is taken",
                    slab->address);
}

/* The mapping holds the memory, so the caller releases the handle in any case. */
static int map(uint64_t address, uint64_t size, hipMemGenericAllocationHandle_t handle,
               bool read_only, struct gcb_slab **out, struct gcp_error *error)
{
    hipMemAccessDesc access = {this_device(), read_only ? hipMemAccessFlagsProtRead
                                                        : hipMemAccessFlagsProtReadWrite};
    struct gcb_slab mapped = {gcb_hip_pointer(address), size, true}, *slab;

    if (reserve(&mapped, error))
        return error->code;
    if (GCB_HIP(error, hipMemMap, mapped.address, size, 0, handle, 0)) {
        (void)gcb_hip.hipMemAddressFree(mapped.address, size);
        return error->code;
    }
    slab = malloc(sizeof *slab);
    if (!slab) {
        gcp_error_set(error, GCP_ERR_NO_MEMORY, "no host memory for a slab");
    } else if (!GCB_HIP(error, hipMemSetAccess, mapped.address, size, &access, 1)) {
        *slab = mapped;
        *out = slab;
        return 0;
    }
    free(slab);
    gcb_hip_slab_unmap(&mapped);
    return error->code;
}

void gcb_hip_slab_unmap(const struct gcb_slab *slab)
{
    (void)gcb_hip.hipMemUnmap(slab->address, slab->size);
    (void)gcb_hip.hipMemAddressFree(slab->address, slab->size);
}

int gcb_hip_slab_create(uint64_t address, uint64_t size, struct gcb_slab **out_slab, int *out_fd,
                        struct gcp_error *error)
{
    struct allocation wanted = {
        hipMemAllocationTypePinned, hipMemHandleTypePosixFileDescriptor, this_device(), {0}};
    hipMemGenericAllocationHandle_t handle;
    struct gcb_slab *slab = NULL;
    int fd = -1, status = 0;

    if (GCB_HIP(error, hipMemCreate, &handle, size, (const void *)&wanted, 0))
        return error->code;
    if (map(address, size, handle, false, &slab, error) || gcb_hip_slab_clear(slab, error) ||
        GCB_HIP(error, hipMemExportToShareableHandle, &fd, handle, wanted.handle_type, 0)) {
        status = error->code;
        gcb_hip_slab_destroy(slab);
    } else {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        *out_slab = slab;
        *out_fd = fd;
    }
    (void)gcb_hip.hipMemRelease(handle);
    return status;
}

int gcb_hip_slab_import(uint64_t address, uint64_t size, int fd, bool read_only,
                        struct gcb_slab **out_slab, struct gcp_error *error)
{
    void *descriptor = gcb_hip.version >= FIRST_TO_IMPORT_BY_VALUE ? gcb_hip_pointer(fd) : &fd;
    hipMemGenericAllocationHandle_t handle;
    int status;

    if (GCB_HIP(error, hipMemImportFromShareableHandle, &handle, descriptor,
                hipMemHandleTypePosixFileDescriptor))
        return error->code;
    status = map(address, size, handle, read_only, out_slab, error);
    (void)gcb_hip.hipMemRelease(handle);
    return status;
}

int gcb_hip_slab_borrow(uint32_t ordinal, uint64_t size, int fd, struct gcb_slab **out_slab,
                        uint64_t *out_address, struct gcp_error *error)
{
    int own = gcb_hip_device.ordinal,
        reaches = gcb_hip_device.info.flags & GCB_DEVICE_EXPORTS_MEMORY;

    if (reaches && (int)ordinal != own &&
        GCB_HIP(error, hipDeviceCanAccessPeer, &reaches, own, (int)ordinal))
        return error->code;
    if (!reaches)
        return gcp_fail(error, GCP_ERR_UNSUPPORTED, "hip:%u is not a peer", ordinal);
    if (gcb_hip_slab_import(0, size, fd, false, out_slab, error))
        return error->code;
    *out_address = (uintptr_t)(*out_slab)->address;
    return 0;
}

/* Leaves only a descriptor of a slab that is full of the word, or -1. */
static int export_word(uint64_t address, uint32_t word)
{
    struct gcp_error error;
    struct gcb_slab *slab = NULL;
    int fd = -1;

    if (!gcb_hip_slab_create(address, GCB_SLAB_GRANULE, &slab, &fd, &error) &&
        (gcb_hip_fill(&gcb_hip_device.service, address, GCB_SLAB_GRANULE, word, 4, 0, &error) ||
         gcb_hip_wait_for_service(&error))) {
        close(fd);
        fd = -1;
    }
    gcb_hip_slab_destroy(slab);
    return fd;
}

/* Closes the descriptor. */
static bool imports_word(uint64_t address, int fd, uint32_t word)
{
    uint32_t *words = calloc(1, GCB_SLAB_GRANULE);
    struct gcp_error error;
    struct gcb_slab *slab = NULL;
    bool same = words && fd >= 0 &&
                !gcb_hip_slab_import(address, GCB_SLAB_GRANULE, fd, false, &slab, &error) &&
                !gcb_hip_slab_read(slab, words, &error);

    for (size_t i = 0; same && i < GCB_SLAB_GRANULE / sizeof *words; i++)
        same = words[i] == word;
    gcb_hip_slab_destroy(slab);
    free(words);
    if (fd >= 0)
        close(fd);
    return same;
}

/* Two slabs take turns at one address, so a stale mapping shows too. */
static bool passes_trial(uint64_t address)
{
    int first = export_word(address, TRIAL_WORD);
    int second = first < 0 ? -1 : export_word(address, ~TRIAL_WORD);
    bool kept = imports_word(address, first, TRIAL_WORD);

    return imports_word(address, second, ~TRIAL_WORD) && kept;
}

void gcb_hip_exports_init(uint64_t address_hint)
{
    struct gcb_device_info *info = &gcb_hip_device.info;
    const char *wish = getenv("GCOMPUTED_HIP_EXPORT");

    if (!gcb_hip.has_exports || (wish && strcmp(wish, "0") == 0) || !passes_trial(address_hint))
        return;
    info->flags |= GCB_DEVICE_EXPORTS_MEMORY;
    info->address_base = address_hint;
    info->address_bytes =
        (info->memory_bytes / GCB_SLAB_GRANULE + 1) * GCB_SLAB_GRANULE * ADDRESS_FACTOR;
}
