// What /api/v1 sends. Only the type checker reads this file.

export type Key = { group?: string; kind: string; namespace?: string; name: string };
export type Health = { status?: string; message?: string };
export type Answer = { message: string; warning?: string };
export type Session = { user: string; canSignOut: boolean; mode: string; version: string; namespace: string };

export type Summary = {
  id: string;
  name: string;
  namespace: string;
  project: string;
  sync: string;
  health: string;
  revisions: string[];
  repoURL: string;
  path: string;
  targetRevision: string;
  server: string;
  destinationNamespace: string;
  labels: Record<string, string>;
  set: string | null;
  automated: boolean;
  paused: boolean;
  deleting: boolean;
  operation: string | null;
  syncedAt: string | null;
  openDrift: number;
  held: number;
  problem: string | null;
  intentions: number;
  disagreements: number;
};
export type Changes = { apps: Summary[]; gone: string[]; sets: string[] };

export type Source = {
  repoURL: string;
  name?: string;
  path?: string;
  chart?: string;
  targetRevision?: string;
  ref?: string;
};
export type Initiator = { username?: string; automated?: boolean };
export type Condition = { type: string; message: string; status?: string };
export type Resource = Key & { status?: string; health?: Health; hook?: boolean; requiresPruning?: boolean };
export type Deployed = {
  id: number;
  revision?: string;
  revisions?: string[];
  source?: Source;
  sources?: Source[];
  deployedAt: string;
  deployStartedAt?: string;
  initiatedBy?: Initiator;
};
export type Application = {
  spec: {
    source?: Source;
    sources?: Source[];
    info?: { name: string; value: string }[];
    syncPolicy?: { automated?: { prune?: boolean; selfHeal?: boolean }; syncOptions?: string[] };
  };
  status?: {
    sync?: { comparedTo?: object };
    resources?: Resource[];
    history?: Deployed[];
    conditions?: Condition[];
    operationState?: { phase: string; message?: string };
    summary?: { externalURLs?: string[]; images?: string[] };
  };
};

export type Hold = { id: string; since: string; outOf: number; objects: { object: Key; reason: string }[] };
export type HeldChange = { id: string; object: Key; reason: string; since: string };
export type Held = {
  kind: "app" | "set";
  id: string;
  hold: Hold | null;
  heldChanges: HeldChange[];
  canConfirm: boolean;
};
export type Drift = {
  app?: string;
  object: Key;
  field?: string;
  wanted?: string;
  live?: string;
  manager?: string;
  class: string;
  time: string;
  count: number;
  state: string;
  endedAt?: string;
};

export type Detail = {
  summary: Summary;
  application: Application;
  pause: { reason: string; by?: string; since: string; until?: string } | null;
  hold: Hold | null;
  heldChanges: HeldChange[];
  effects: { object: Key; text: string }[];
  drift: Drift[];
  tools: string[];
  can: { sync: boolean; update: boolean; rollback: boolean; logs: boolean };
  observation: { intentions: string[]; disagreements: { about: string; ours: string; theirs: string }[] } | null;
};

export type Wave = {
  phase: string;
  wave: number;
  state: string;
  objects: { key: Key; hook: boolean; state: string; message: string; health: string | null }[];
};
export type Progress = {
  phase: string;
  message: string;
  startedAt: string;
  finishedAt: string | null;
  revisions: string[];
  initiatedBy: Initiator;
  retryCount: number;
  dryRun: boolean;
  waves: Wave[];
};

export type Line = { number: number; text: string };
export type DiffRow = { left: Line | null; right: Line | null; change: string };
export type Diff = { key: Key; action: string; note: string | null; rows: DiffRow[] };
export type Descendant = { key: Key; health: Health | null; createdAt: string; info: string[]; leaf: boolean };
export type LiveObject = { yaml: string; containers: string[] };
export type KubeEvent = { type: string; reason: string; message: string; count: number; time: string };

export type Step = { step: number; apps: { id: string; status: string; message: string }[] };
export type AppSet = {
  id: string;
  apps: number;
  conditions: Condition[];
  hold: Hold | null;
  canConfirm: boolean;
  steps: Step[];
  intentions?: string[];
};
export type MachineRow = {
  namespace: string;
  cluster: string;
  machine: { name: string; version: string | null; deleting: boolean } | null;
  health: string | null;
  message: string;
  node: { name: string; version: string; ready: boolean } | null;
  drift: string[] | null;
};
export type Plugin = {
  name: string;
  registered: boolean;
  discovery: string;
  reads: string[];
  provideGitCreds: boolean;
  message: string;
};
export type Repository = { url: string; project: string; apps: number; checkedAt: string | null; error: string | null };
