// The navigation sidebar.

import {
  Badge,
  Group,
  NavLink,
  Select,
  Stack,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Cable, Database, FileJson, LayoutGrid, Moon, Radio, Sun, Workflow } from "lucide-react";
import { NavLink as RouterLink, useNavigate } from "react-router";

import { versionQuery } from "../api/databases";
import { buildStatusQuery } from "../api/status";
import logo from "../logo.svg";
import { buildPaths } from "../paths";
import { HEALTH_INFO } from "../ui/health";
import { IconButton } from "../ui/buttons";

export function Brand() {
  return (
    <Group gap="xs">
      <img src={logo} width={24} height={24} alt="" />
      <Text fw={650} fz={16}>
        Docflume
      </Text>
    </Group>
  );
}

interface Props {
  database: string;
  databases: string[];
  onNavigate: () => void;
}

export function Sidebar({ database, databases, onNavigate }: Props) {
  const navigate = useNavigate();
  const paths = buildPaths(database);
  const linkProps = { component: RouterLink, onClick: onNavigate, py: 6, bdrs: "sm" };
  return (
    <Stack gap={2} h="100%">
      <Group px="xs" pt={14} pb="md" visibleFrom="sm">
        <Brand />
      </Group>
      <NavLink {...linkProps} to="/" end label="Databases" leftSection={<LayoutGrid />} />
      {database && (
        <>
          <Select
            aria-label="Database"
            my="xs"
            leftSection={<Database />}
            data={databases}
            value={database}
            onChange={(name) => name && void navigate(buildPaths(name).getTasksPath())}
          />
          <NavLink
            {...linkProps}
            to={paths.getTasksPath()}
            label="Ongoing Tasks"
            leftSection={<Workflow />}
            rightSection={<UnhealthyTaskCount database={database} />}
          />
          <NavLink {...linkProps} to={paths.getTailPath()} label="Live Tail" leftSection={<Radio />} />
          <NavLink {...linkProps} to={paths.getDocumentsPath()} label="Documents" leftSection={<FileJson />} />
          <NavLink {...linkProps} to={paths.getConnectionsPath()} label="Connection Strings" leftSection={<Cable />} />
        </>
      )}
      <Footer />
    </Stack>
  );
}

/** This component is mounted on every page of `database`, so its query also keeps the charts' history continuous. */
function UnhealthyTaskCount({ database }: { database: string }) {
  const tasks = useQuery(buildStatusQuery(database)).data ?? [];
  const unhealthyCount = tasks.filter((task) => HEALTH_INFO[task.Health].isUnhealthy).length;
  if (unhealthyCount === 0) return null;
  return (
    <Badge color="orange" size="sm" title="Tasks that need attention">
      {unhealthyCount}
    </Badge>
  );
}

function Footer() {
  const version = useQuery(versionQuery).data;
  const { toggleColorScheme } = useMantineColorScheme();
  const isDark = useComputedColorScheme() === "dark";
  return (
    <Group mt="auto" pl="xs" justify="space-between" wrap="nowrap">
      <Text size="xs" c="dimmed" truncate>
        {version && `${version.FullVersion}${version.Secured ? " · secured" : ""}`}
      </Text>
      <IconButton
        icon={isDark ? Sun : Moon}
        label={isDark ? "Light theme" : "Dark theme"}
        onClick={toggleColorScheme}
      />
    </Group>
  );
}
