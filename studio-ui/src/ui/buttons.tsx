// Icon buttons and icon links with tooltips.

import { ActionIcon, Tooltip } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { Check, Copy, type LucideIcon } from "lucide-react";
import { Link } from "react-router";

interface IconProps {
  icon: LucideIcon;
  label: string;
}

export function IconButton({ icon: Icon, label, onClick }: IconProps & { onClick: () => void }) {
  return (
    <Tooltip label={label}>
      <ActionIcon aria-label={label} onClick={onClick}>
        <Icon />
      </ActionIcon>
    </Tooltip>
  );
}

export function IconLink({ icon: Icon, label, to }: IconProps & { to: string }) {
  return (
    <Tooltip label={label}>
      <ActionIcon component={Link} aria-label={label} to={to}>
        <Icon />
      </ActionIcon>
    </Tooltip>
  );
}

export function CopyButton({ contentName, text }: { contentName: string; text: string }) {
  const { copy, copied, error } = useClipboard();
  const successLabel = copied ? "Copied" : `Copy ${contentName}`;
  const label = error ? "The browser refuses to copy" : successLabel;
  return <IconButton icon={copied ? Check : Copy} label={label} onClick={() => copy(text)} />;
}
