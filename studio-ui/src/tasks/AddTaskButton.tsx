// The button that opens the editor for a new task.

import { Button } from "@mantine/core";
import { Plus } from "lucide-react";
import { Link } from "react-router";

import { usePaths } from "../paths";

export function AddTaskButton({ variant }: { variant?: "default" }) {
  return (
    <Button component={Link} to={usePaths().getNewTaskPath()} variant={variant} leftSection={<Plus />}>
      Add a Database Task
    </Button>
  );
}
