// Validates the `@metadata` of an edited document.

import { SERVER_METADATA_KEYS } from "../api/documents";
import { findMember, parseMembers, unquoteValue } from "../json";

/** Throws if the document `json` has metadata that the server would discard when storing it as `id`. */
export function checkMetadata(json: string, id: string) {
  const metadataJson = findMember(parseMembers(json), "@metadata") ?? "{}";
  for (const [name, value] of parseMembers(metadataJson)) {
    if (name === "@id" && unquoteValue(value) !== id) {
      throw new Error(
        `“@metadata.@id” is ${value}, but the id is “${id}”: remove it, or create a document with that id`,
      );
    }
    if (name !== "@id" && SERVER_METADATA_KEYS.includes(name)) {
      throw new Error(`“@metadata.${name}” is set by the server and cannot be saved: remove it`);
    }
  }
}
