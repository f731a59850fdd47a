/* The choices that options name and that the tiers report back. */
#ifndef SPW_BASE_CHOICES_H
#define SPW_BASE_CHOICES_H

enum spw_device_kind { SPW_DEVICE_AUTO, SPW_DEVICE_CUDA, SPW_DEVICE_EMULATED, SPW_DEVICE_NONE };
enum spw_pages { SPW_PAGES_AUTO, SPW_PAGES_1G, SPW_PAGES_2M, SPW_PAGES_THP, SPW_PAGES_4K };
enum spw_disk_engine_kind { SPW_ENGINE_AUTO, SPW_ENGINE_IO_URING, SPW_ENGINE_THREADS };
enum spw_duplex { SPW_DUPLEX_AUTO, SPW_DUPLEX_FULL, SPW_DUPLEX_HALF };
enum spw_zero_copy { SPW_ZERO_COPY_ALWAYS, SPW_ZERO_COPY_AUTO, SPW_ZERO_COPY_NEVER };
enum spw_eviction { SPW_EVICT_AUTO, SPW_EVICT_LRU };
enum spw_policy { SPW_POLICY_OVERLAP, SPW_POLICY_SERIAL };

/* Indexed by the enums above, and ended by NULL. */
extern const char *const spw_device_kind_names[];
extern const char *const spw_pages_names[];
extern const char *const spw_disk_engine_names[];
extern const char *const spw_duplex_names[];
extern const char *const spw_zero_copy_names[];
extern const char *const spw_eviction_names[];
extern const char *const spw_policy_names[];
extern const char *const spw_layout_algorithm_names[]; /* by enum spw_layout_algorithm */

#endif
