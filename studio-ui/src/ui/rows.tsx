// The label and the add button of an editable list of rows.

import { Button, Input } from "@mantine/core";
import { Plus } from "lucide-react";

export function RowsLabel({ label, help }: { label: string; help?: string }) {
  return (
    <div>
      <Input.Label size="xs" labelElement="div">
        {label}
      </Input.Label>
      {help && <Input.Description size="xs">{help}</Input.Description>}
    </div>
  );
}

export function AddRowButton({ itemNoun, onClick }: { itemNoun: string; onClick: () => void }) {
  return (
    <Button variant="subtle" size="compact-xs" leftSection={<Plus />} onClick={onClick}>
      Add {itemNoun}
    </Button>
  );
}
