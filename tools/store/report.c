#include "store/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/units.h"
#include "bytes_text.h"
#include "config/cell.h"
#include "json.h"
#include "time_text.h"

enum { PART_COUNT = 4 };

static const char *const part_names[PART_COUNT] = {"model", "revision", "dtype", "layout"};

struct key_text {
    char text[2 * SPW_MAX_KEY_BYTES + 1];
};

struct date_text {
    char text[32];
};

static const char *part_of(const struct spw_space_name *name, size_t part)
{
    const char *text = name->text;

    while (part--)
        text += strlen(text) + 1;
    return text;
}

static struct key_text key_in_hex(const struct store_contents *contents,
                                  const struct stored_block *block)
{
    struct key_text key = {""};

    for (size_t i = 0; i < block->key_bytes; i++)
        snprintf(key.text + 2 * i, 3, "%02x", contents->keys.items[block->key_start + i]);
    return key;
}

static struct date_text date_of(uint64_t time_ns)
{
    time_t seconds = (time_t)(time_ns / SPW_NS_PER_S);
    struct date_text date = {""};
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(date.text, sizeof date.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return date;
}

static const char *cause_of(const struct damaged_block *damaged)
{
    return damaged->read_error ? spw_errno_text(damaged->read_error) : "the checksum differs";
}

static uint64_t free_bytes_of(const struct store_report *report)
{
    return report->verdict
               ? report->verdict->free_bytes
               : report->contents->facts.blocks.size_bytes - report->contents->total.used_bytes;
}

static void print_spaces(const struct store_contents *contents)
{
    const struct spw_space_name *names = contents->facts.spaces;
    size_t columns[PART_COUNT];

    printf("\nslot      blocks        used  %-20s  rank", "last opened");
    for (size_t part = 0; part < PART_COUNT; part++) {
        columns[part] = strlen(part_names[part]);
        for (size_t slot = 0; slot < SPW_STORE_NAMESPACES; slot++)
            columns[part] = spw_max(columns[part], cell_columns(part_of(&names[slot], part)));
        if (part + 1 == PART_COUNT)
            columns[part] = 0;
        printf("  %-*s", (int)columns[part], part_names[part]);
    }
    putchar('\n');
    for (size_t slot = 0; slot < SPW_STORE_NAMESPACES; slot++) {
        if (!names[slot].text[0])
            continue;
        printf("%4zu  %10" PRIu64 "  %10s  %s  %4" PRIu64, slot, contents->spaces[slot].blocks,
               SPW_SIZE(contents->spaces[slot].used_bytes),
               date_of(contents->facts.opened_ns[slot]).text, names[slot].rank);
        for (size_t part = 0; part < PART_COUNT; part++) {
            const char *text = part_of(&names[slot], part);

            fputs("  ", stdout);
            cell_print(stdout, *text ? text : "-", columns[part]);
        }
        putchar('\n');
    }
}

static void print_verdict(const struct store_contents *contents,
                          const struct store_verdict *verdict)
{
    uint64_t sum_bytes = contents->total.used_bytes + verdict->free_bytes;

    printf("\nSpace     used + free %s capacity\n",
           sum_bytes == contents->facts.blocks.size_bytes ? "=" : "differs from");
    printf("Checked   in %s; damaged blocks: %" PRIu64 "\n", TIME(verdict->time_ns),
           verdict->damaged_count);
    for (size_t i = 0; i < spw_min(verdict->damaged_count, MOST_NAMED_BLOCKS); i++)
        printf("          slot %u, key %s: %s\n", verdict->damaged[i].block->space,
               key_in_hex(contents, verdict->damaged[i].block).text,
               cause_of(&verdict->damaged[i]));
    if (verdict->damaged_count > MOST_NAMED_BLOCKS)
        printf("          and %" PRIu64 " more\n", verdict->damaged_count - MOST_NAMED_BLOCKS);
    puts(verdict->is_sound ? "\nThe store is sound."
                           : "\nThe store is damaged. A cache can still use it, and serves no "
                             "damaged block. Check the drive.");
}

void store_report_text(const struct store_report *report)
{
    const struct store_contents *contents = report->contents;
    const struct spw_store_facts *facts = &contents->facts;

    fputs("Store     ", stdout);
    cell_print(stdout, report->path, 0);
    printf("\nFormat    version %u, %s\n", facts->version,
           facts->was_closed ? "closed cleanly" : "not closed cleanly");
    printf("File      %s\n", BYTES(facts->file_bytes));
    printf("Capacity  %s\n", BYTES(facts->blocks.size_bytes));
    printf("Used      %s\n", BYTES(contents->total.used_bytes));
    printf("Free      %s\n", BYTES(free_bytes_of(report)));
    printf("Blocks    %" PRIu64 ", holding %s\n", contents->total.blocks,
           BYTES(contents->total.payload_bytes));
    printf("Index     %s of %s", SPW_SIZE(contents->index_used_bytes),
           SPW_SIZE(facts->index_bytes));
    if (facts->damaged_pages || facts->lost_records)
        printf("; damaged pages: %" PRIu64 ", lost records: %" PRIu64, facts->damaged_pages,
               facts->lost_records);
    putchar('\n');
    print_spaces(contents);
    if (report->verdict)
        print_verdict(contents, report->verdict);
}

static void put_tally(json_t **object, const struct store_tally *tally)
{
    report_put(object, "blocks", report_whole(tally->blocks));
    report_put(object, "payload_bytes", report_whole(tally->payload_bytes));
    report_put(object, "used_bytes", report_whole(tally->used_bytes));
}

static json_t *spaces_json(const struct store_contents *contents)
{
    json_t *array = json_array();

    for (size_t slot = 0; slot < SPW_STORE_NAMESPACES; slot++) {
        const struct spw_space_name *name = &contents->facts.spaces[slot];

        if (!name->text[0])
            continue;

        json_t *object = json_object();
        report_put(&object, "slot", report_whole(slot));
        for (size_t part = 0; part < PART_COUNT; part++)
            report_put(&object, part_names[part], report_string(part_of(name, part)));
        report_put(&object, "rank", report_whole(name->rank));
        report_put(&object, "last_opened",
                   json_string(date_of(contents->facts.opened_ns[slot]).text));
        put_tally(&object, &contents->spaces[slot]);
        report_append(&array, object);
    }
    return array;
}

static json_t *index_json(const struct store_contents *contents)
{
    json_t *object = json_object();

    report_put(&object, "used_bytes", report_whole(contents->index_used_bytes));
    report_put(&object, "capacity_bytes", report_whole(contents->facts.index_bytes));
    report_put(&object, "damaged_pages", report_whole(contents->facts.damaged_pages));
    report_put(&object, "lost_records", report_whole(contents->facts.lost_records));
    return object;
}

static json_t *verdict_json(const struct store_contents *contents,
                            const struct store_verdict *verdict)
{
    json_t *object = json_object(), *array = json_array();

    for (size_t i = 0; i < spw_min(verdict->damaged_count, MOST_NAMED_BLOCKS); i++) {
        const struct stored_block *block = verdict->damaged[i].block;
        json_t *entry = json_object();

        report_put(&entry, "slot", report_whole(block->space));
        report_put(&entry, "key_hex", json_string(key_in_hex(contents, block).text));
        report_put(&entry, "size_bytes", report_whole(block->size_bytes));
        report_put(&entry, "cause", report_string(cause_of(&verdict->damaged[i])));
        report_append(&array, entry);
    }
    report_put(&object, "sound", json_boolean(verdict->is_sound));
    report_put(&object, "time_s", report_seconds(verdict->time_ns));
    report_put(&object, "damaged_blocks", report_whole(verdict->damaged_count));
    report_put(&object, "first_damaged", array);
    return object;
}

int store_report_json(const struct store_report *report)
{
    const struct store_contents *contents = report->contents;
    json_t *object = json_object();

    report_put(&object, "path", report_string(report->path));
    report_put(&object, "version", report_whole(contents->facts.version));
    report_put(&object, "closed_cleanly", json_boolean(contents->facts.was_closed));
    report_put(&object, "file_bytes", report_whole(contents->facts.file_bytes));
    report_put(&object, "capacity_bytes", report_whole(contents->facts.blocks.size_bytes));
    put_tally(&object, &contents->total);
    report_put(&object, "free_bytes", report_whole(free_bytes_of(report)));
    report_put(&object, "index", index_json(contents));
    report_put(&object, "namespaces", spaces_json(contents));
    if (report->verdict)
        report_put(&object, "check", verdict_json(contents, report->verdict));
    return report_print_object(object);
}
